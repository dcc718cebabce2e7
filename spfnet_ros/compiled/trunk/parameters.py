"""A torch module's parameters, as arrays."""

import numpy as np
from torch import nn

from spfnet_ros.arrays import Array


class Parameters:
    def __init__(self, module: nn.Module) -> None:
        self._module = module

    def __getitem__(self, child: str | int) -> "Parameters":
        return Parameters(self._module.get_submodule(str(child)))

    def value(self, name: str) -> Array:
        return self._module.get_parameter(name).detach().numpy().copy()

    @property
    def weight(self) -> Array:
        return self.value("weight")

    @property
    def bias(self) -> Array:
        return self.value("bias")

    @property
    def matrix(self) -> Array:
        """The weight of a convolution, as outputs x inputs."""
        return self.weight.reshape(len(self.bias), -1)

    @property
    def matrix_and_bias(self) -> Array:
        return np.column_stack([self.matrix, self.bias])
