"""`vmap` over the members, `scan` over the steps, `jit` over the epoch. All share their batches."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax

AT_ONCE = True


def prepare(study, rows, device):
    if (jax.default_backend() == "cpu") != (device == "cpu"):
        raise SystemExit(f"JAX runs on the {jax.default_backend()}; for a GPU, install jax[cuda13]")
    x, y, val_x, val_y = map(jnp.asarray, rows[:4])
    x, val_x = x.reshape(len(x), -1), val_x.reshape(len(val_x), -1)
    l2, rates, _ = jnp.array(study.members).T
    widths, batch, seeds = study.widths(rows), study.batch_size, study.seeds
    decays, adam = l2 / len(y), optax.adam(1e-3)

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

    def run(members, epochs):
        layers = jax.vmap(start)(jax.random.split(jax.random.key(0), len(rates)))
        state = layers, jax.vmap(adam.init)(layers)
        for key in jax.random.split(jax.random.key(1), epochs):
            state, _, errors = epoch(state, key)
        return np.asarray(errors)

    return run
