"""One model at a time, written as someone who cares about speed would.

The data sits on the device and is sliced into batches without a DataLoader, Adam is fused, and
nothing is logged or saved. Each function trains one model and returns its validation error.
"""

import logging
import warnings
from itertools import pairwise
from math import prod

import torch
import torch.nn.functional as F
from torch import nn


def mlp(shape, classes, hidden, dropout):
    widths, layers = [prod(shape), *hidden], [nn.Flatten()]
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(widths[-1], classes))


def cnn(shape, classes, channels, hidden, dropout):
    layers = []
    for inputs, outputs in pairwise([shape[0], *channels]):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    maps = (channels[-1], *(side // 2 ** len(channels) for side in shape[1:]))
    model = nn.Sequential(*layers, mlp(maps, classes, hidden, dropout))
    return model.to(memory_format=torch.channels_last)


def adam(model, decay):
    weights = [p for p in model.parameters() if p.dim() > 1]
    others = [p for p in model.parameters() if p.dim() == 1]
    groups = [{"params": weights, "weight_decay": decay}, {"params": others}]
    return torch.optim.Adam(groups, fused=True)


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


def sums(model, x, y):
    """The summed loss and the number of mistakes."""
    logits = model(x)
    return torch.stack([F.cross_entropy(logits, y, reduction="sum"), (logits.argmax(1) != y).sum()])


def plain_loop(model, decay, train, val, epochs, full_scores=False):
    """`full_scores` adds what regbench also measures: as many training rows as there are
    validation rows in each epoch, and at the end all training rows and a test part."""
    optimizer = adam(model, decay)
    for _ in range(epochs):
        model.train()
        for x, y in train:
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
            optimizer.step()
        model.eval()
        _, error = score(model, val)
        if full_scores:
            score(model, Batches((train.x[: len(val.y)], train.y[: len(val.y)]), val.size))
    if full_scores:
        score(model, Batches((train.x, train.y), val.size))
        score(model, val)
    return error


@torch.inference_mode()
def score(model, batches):
    return (sum(sums(model, x, y) for x, y in batches) / len(batches.y)).tolist()


def scikit_learn(model, decay, train, val, epochs):
    """It has no dropout. It adds alpha·w over the batch's size to the gradient."""
    from sklearn.neural_network import MLPClassifier

    hidden = [layer.out_features for layer in model.modules() if isinstance(layer, nn.Linear)][:-1]
    peer = MLPClassifier(hidden, alpha=decay * train.size, batch_size=train.size, random_state=0)
    (x, y), (val_x, val_y) = (
        (p.x.flatten(1).cpu().numpy(), p.y.cpu().numpy()) for p in (train, val)
    )
    for _ in range(epochs):
        peer.partial_fit(x, y, classes=range(y.max() + 1))
        error = float((peer.predict_proba(val_x).argmax(1) != val_y).mean())
    return error


def lightning(model, decay, train, val, epochs):
    import lightning as L

    class Module(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return F.cross_entropy(self.model(batch[0]), batch[1])

        def validation_step(self, batch):
            loss, error = sums(self.model, *batch) / len(batch[1])
            self.log_dict({"val_loss": loss, "val_error": error}, batch_size=len(batch[1]))

        def configure_optimizers(self):
            return adam(self.model, decay)

    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        trainer = L.Trainer(
            accelerator=val.x.device.type,
            devices=1,
            max_epochs=epochs,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        trainer.fit(Module(), train, val)
    return trainer.callback_metrics["val_error"].item()
