"""The multilayer perceptron."""

from math import prod
from typing import Literal

from regbench.core.settings import Count, OneOrMore
from regbench.models.built_in import BuiltIn
from regbench.models.chain import Chain


class Mlp(BuiltIn):
    kind: Literal["mlp"] = "mlp"
    hidden: OneOrMore[Count] = (128,)

    def build(self, shape: tuple[int, ...], outputs: int) -> Chain:
        chain = self._start((prod(shape),))
        chain.hidden(self.hidden)
        chain.dense("output", outputs)
        return chain

    def describe(self, inputs: int, outputs: int) -> str:
        return f"MLP {'-'.join(map(str, (inputs, *self.hidden, outputs)))}, {self._style}"
