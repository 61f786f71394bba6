"""The plain loop, with its step in a CUDA graph."""

from functools import partial

from benchmarks.peers import plain_loop

AT_ONCE = False
choices = plain_loop.choices
prepare = partial(plain_loop.prepare, in_graph=True)
