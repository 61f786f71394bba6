"""Whole studies at once, as an expert would write them: vmap over the members.

Each takes every member's weight decay and dropout rate, and returns their validation errors.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F


def with_jax(widths, decays, rates, train, val, batch):
    """`scan` over the steps, `jit` over the epoch. The members share their batches."""
    import jax
    import jax.numpy as jnp
    import optax

    (x, y), (val_x, val_y) = ([jnp.asarray(t.cpu().numpy()) for t in part] for part in (train, val))
    x, val_x = x.reshape(len(x), -1), val_x.reshape(len(val_x), -1)
    decays, rates, adam = jnp.array(decays), jnp.array(rates), optax.adam(1e-3)

    def start(key):
        keys = jax.random.split(key, (len(widths) - 1, 2))
        return [
            [
                jax.random.uniform(k, s, minval=-(a**-0.5), maxval=a**-0.5)
                for k, s in zip(own, [(a, b), (b,)], strict=True)
            ]
            for own, (a, b) in zip(keys, pairwise(widths), strict=True)
        ]

    def forward(layers, x, rate=0.0, draws=()):
        for place, (weight, bias) in enumerate(layers[:-1]):
            x = jax.nn.relu(x @ weight + bias)
            x = x * (draws[place] >= rate) / (1 - rate) if draws else x
        return x @ layers[-1][0] + layers[-1][1]

    def loss(logits, y):
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    def update(layers, moments, decay, rate, x, y, draws):
        slopes = jax.grad(lambda own: loss(forward(own, x, rate, draws), y))(layers)
        slopes = [[w + decay * own[0], b] for (w, b), own in zip(slopes, layers, strict=True)]
        moves, moments = adam.update(slopes, moments)
        return optax.apply_updates(layers, moves), moments

    def step(state, given):
        rows, key = given
        keys = jax.random.split(key, len(widths) - 2)
        # Like regbench, it draws once for all settings of a seed.
        draws = [
            jnp.tile(jax.random.uniform(k, (seeds, len(rows), width)), (len(rates) // seeds, 1, 1))
            for k, width in zip(keys, widths[1:-1], strict=True)
        ]
        axes = (0, 0, 0, 0, None, None, 0)
        return jax.vmap(update, axes)(*state, decays, rates, x[rows], y[rows], draws), None

    @partial(jax.jit, donate_argnums=0)
    def epoch(state, key):
        keys, whole = jax.random.split(key, len(y) // batch + 2), len(y) // batch * batch
        order = jax.random.permutation(keys[0], len(y))
        state, _ = jax.lax.scan(step, state, (order[:whole].reshape(-1, batch), keys[2:]))
        if whole < len(y):
            state, _ = step(state, (order[whole:], keys[1]))
        logits = jax.vmap(forward, (0, None))(state[0], val_x)
        return state, jax.vmap(loss, (0, None))(logits, val_y), (logits.argmax(2) != val_y).mean(1)

    seeds = len(rates) // len(set(zip(decays.tolist(), rates.tolist(), strict=True)))

    def run(epochs):
        layers = jax.vmap(start)(jax.random.split(jax.random.key(0), len(rates)))
        state = layers, jax.vmap(adam.init)(layers)
        for key in jax.random.split(jax.random.key(1), epochs):
            state, _, errors = epoch(state, key)
        return np.asarray(errors)

    return run


def with_torch_vmap(widths, decays, rates, train, val, batch):
    """`torch.func.vmap` over the forward pass, and fused Adam on the stacked weights."""
    (x, y), (val_x, val_y) = ((x.flatten(1), y) for x, y in (train, val))
    decays, rates = x.new_tensor(decays)[:, None, None], x.new_tensor(rates)

    def forward(layers, rate, x, is_training):
        for weight, bias in layers[:-1]:
            x = F.linear(x, weight, bias).relu()
            x = x * (torch.rand_like(x) >= rate) / (1 - rate) if is_training else x
        return F.linear(x, *layers[-1])

    everyone = torch.func.vmap(forward, (0, 0, None, None), randomness="different")

    def run(epochs):
        layers = [
            [
                x.new_empty(len(rates), *s).uniform_(-(a**-0.5), a**-0.5).requires_grad_()
                for s in [(b, a), (b,)]
            ]
            for a, b in pairwise(widths)
        ]
        optimizer = torch.optim.Adam([tensor for layer in layers for tensor in layer], fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(len(y), device=y.device).split(batch):
                optimizer.zero_grad()
                logits = everyone(layers, rates, x[rows], True)
                (F.cross_entropy(logits.mT, y[rows].expand(len(rates), -1)) * len(rates)).backward()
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
