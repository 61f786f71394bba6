"""What the PyTorch peers share. Data sits on the device and is sliced without a DataLoader."""

from itertools import pairwise
from math import radians

import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.study import DEGREES, SHIFT


def network(study, rows, dropout):
    maps, dense = [], []
    for inputs, outputs in pairwise([rows.x.shape[1], *study.channels]):
        maps += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    *widths, classes = study.widths(rows)
    for inputs, outputs in pairwise(widths):
        dense += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True), nn.Dropout(dropout)]
    model = nn.Sequential(*maps, nn.Flatten(), *dense, nn.Linear(widths[-1], classes))
    return model.to(memory_format=torch.channels_last)


def adam(model, decay, capturable=False):
    weights = [p for p in model.parameters() if p.dim() > 1]
    others = [p for p in model.parameters() if p.dim() == 1]
    groups = [{"params": weights, "weight_decay": decay}, {"params": others}]
    return torch.optim.Adam(groups, fused=True, capturable=capturable)


def on_device(rows, device):
    """x and y of the training rows, and of the validation rows."""
    x, y, val_x, val_y = (torch.from_numpy(array).to(device) for array in rows[:4])
    return (x, y), (val_x, val_y)


class Batches:
    def __init__(self, part, size, shuffle=False):
        self.x, self.y = part
        self.size, self.shuffle = size, shuffle

    def __len__(self):
        return -(-len(self.y) // self.size)

    def __iter__(self):
        if not self.shuffle:
            return zip(self.x.split(self.size), self.y.split(self.size), strict=True)
        order = torch.randperm(len(self.y), device=self.y.device)
        return ((self.x[rows], self.y[rows]) for rows in order.split(self.size))


def moved(x):
    """Each image turned and shifted, in one call. The images' border is their background."""
    turn, right, down = torch.empty(3, len(x), device=x.device).uniform_(-1, 1)
    cos, sin = (radians(DEGREES) * turn).cos(), (radians(DEGREES) * turn).sin()
    matrix = torch.stack([cos, -sin, 2 * SHIFT * right, sin, cos, 2 * SHIFT * down], dim=1)
    grid = F.affine_grid(matrix.view(-1, 2, 3), list(x.shape), align_corners=False)
    return F.grid_sample(x, grid, padding_mode="border", align_corners=False)


def sums(model, x, y):
    """The summed loss and the number of mistakes."""
    logits = model(x)
    return torch.stack([F.cross_entropy(logits, y, reduction="sum"), (logits.argmax(1) != y).sum()])
