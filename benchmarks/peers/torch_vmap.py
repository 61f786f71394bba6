"""`torch.func.vmap` over the forward pass, and fused Adam on the stacked weights."""

from itertools import pairwise

import torch
import torch.nn.functional as F

from benchmarks.peers.parts import on_device

AT_ONCE = True


def prepare(study, rows, device):
    (x, y), (val_x, val_y) = ((x.flatten(1), y) for x, y in on_device(rows, device))
    l2, rates, _ = x.new_tensor(study.members).T
    widths, batch, decays = study.widths(rows), study.batch_size, l2[:, None, None] / len(y)

    def forward(layers, rate, x, is_training):
        for weight, bias in layers[:-1]:
            x = F.linear(x, weight, bias).relu()
            x = x * (torch.rand_like(x) >= rate) / (1 - rate) if is_training else x
        return F.linear(x, *layers[-1])

    everyone = torch.func.vmap(forward, (0, 0, None, None), randomness="different")

    def run(members, epochs):
        layers = [
            [
                x.new_empty(len(rates), *s).uniform_(-(a**-0.5), a**-0.5).requires_grad_()
                for s in [(b, a), (b,)]
            ]
            for a, b in pairwise(widths)
        ]
        optimizer = torch.optim.Adam([tensor for layer in layers for tensor in layer], fused=True)
        for _ in range(epochs):
            for picked in torch.randperm(len(y), device=y.device).split(batch):
                optimizer.zero_grad()
                logits = everyone(layers, rates, x[picked], True)
                (
                    F.cross_entropy(logits.mT, y[picked].expand(len(rates), -1)) * len(rates)
                ).backward()
                with torch.no_grad():
                    for weight, _ in layers:
                        weight.grad.addcmul_(weight, decays)
                optimizer.step()
            with torch.no_grad():
                logits = everyone(layers, rates, val_x, False)
                F.cross_entropy(logits.mT, val_y.expand(len(rates), -1), reduction="none").mean(1)
                errors = (logits.argmax(2) != val_y).float().mean(1)
        return errors.cpu().numpy()

    return run
