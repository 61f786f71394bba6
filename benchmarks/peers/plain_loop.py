"""One model after another, with fused Adam and batched augmentation. Nothing is logged or saved."""

import torch
import torch.nn.functional as F

from benchmarks.peers.parts import Batches, adam, moved, network, on_device, sums

AT_ONCE = False
WARM_UP_STEPS = 3


def choices(study, device):
    if device == "cuda":
        return {"val_batch": (1024, 16384)}
    return {"threads": {1, torch.get_num_threads()}, "val_batch": (128, 1024)}


def prepare(study, rows, device, in_graph=False):
    train, val = on_device(rows, device)

    def one(l2, dropout, seed, epochs, val_batch):
        torch.manual_seed(seed)
        model = network(study, rows, dropout).to(device)
        optimizer = adam(model, l2 / len(rows.y), capturable=in_graph)

        def step(picked):
            x, y = (tensor[picked] for tensor in train)
            optimizer.zero_grad()
            F.cross_entropy(model(moved(x) if study.channels else x), y).backward()
            optimizer.step()

        take = Replayed(step, study.batch_size) if in_graph else step
        for _ in range(epochs):
            model.train()
            for picked in torch.randperm(len(rows.y), device=device).split(study.batch_size):
                take(picked)
            model.eval()
            with torch.inference_mode():
                _, mistakes = sum(sums(model, *batch) for batch in Batches(val, val_batch)).tolist()
        return mistakes / len(rows.val_y)

    def run(members, epochs, val_batch=1024, threads=1):
        torch.set_num_threads(threads)
        return [one(*member, epochs, val_batch) for member in members]

    return run


class Replayed:
    """A step as a CUDA graph. The first few, and a short last batch, run as they are."""

    def __init__(self, step, batch):
        self._step, self._steps, self._graph = step, 0, None
        self._rows = torch.zeros(batch, dtype=torch.int64, device="cuda")
        self._stream = torch.cuda.Stream()

    def __call__(self, rows):
        self._steps += 1
        if self._steps <= WARM_UP_STEPS or len(rows) < len(self._rows):
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(rows)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._step(self._rows)
        self._rows.copy_(rows)
        self._graph.replay()
