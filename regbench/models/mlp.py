"""The multilayer perceptron."""

from typing import Literal

from regbench.core.settings import Count, OneOrMore, Settings
from regbench.models.layers import Activation, Chain


class Mlp(Settings):
    main = "kind"

    kind: Literal["mlp"] = "mlp"
    hidden: OneOrMore[Count] = (128,)
    activation: Activation = "relu"

    def build(self, shape: tuple[int, ...], outputs: int) -> Chain:
        chain = Chain(shape)
        chain.flatten()
        chain.site("input")
        for index, units in enumerate(self.hidden):
            chain.dense(f"hidden{index}", units)
            chain.activation(self.activation)
            chain.site("hidden")
        chain.dense("output", outputs)
        return chain

    def describe(self, inputs: int, outputs: int) -> str:
        return f"MLP {'-'.join(map(str, (inputs, *self.hidden, outputs)))}, {self.activation}"
