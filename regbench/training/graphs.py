"""Replaying blocks of steps as CUDA graphs."""

from collections.abc import Callable

import torch

from regbench.training.feed import Block

RunBlock = Callable[[Block, tuple[int, ...]], None]


class Graphs:
    """Runs the first block of each shape as it is, and the later ones from a graph.

    That first block is real training, so the warm-up leaves nothing to undo; a capture runs
    nothing. Everything that a graph reads is kept alive here or by the stack.
    """

    def __init__(self) -> None:
        self._streams: dict[tuple[int, ...], torch.cuda.Stream] = {}
        self._graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, Block]] = {}

    def run(self, run_block: RunBlock, block: Block, rows: tuple[int, ...]) -> None:
        if rows not in self._streams:
            stream = self._streams[rows] = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                run_block(block, rows)
            torch.cuda.current_stream().wait_stream(stream)
            return
        if rows not in self._graphs:
            graph, inputs = torch.cuda.CUDAGraph(), Block(*(tensor.clone() for tensor in block))
            with torch.cuda.graph(graph, stream=self._streams[rows]):
                run_block(inputs, rows)
            self._graphs[rows] = graph, inputs
        graph, inputs = self._graphs[rows]
        for kept, fresh in zip(inputs, block, strict=True):
            kept.copy_(fresh)
        graph.replay()
