"""The package's own kernels, on the CPU. They are in `compiled/trunk/`."""

import threading
from typing import Any

import torch

from spfnet_ros.network.engines.torch_engine import TorchEngine
from spfnet_ros.network.spfnet_d.network import SpfnetD


class NumbaEngine(TorchEngine):
    """The compiled stages run `network` themselves. Until they are compiled, torch stands in."""

    def __init__(self, network: SpfnetD) -> None:
        super().__init__(network, torch.device("cpu"), torch.float32)
        self.description = "numba, float32"
        self.network = network
        self.trunk: Any = None  # a `compiled.trunk.trunk.Trunk`, which those stages keep here
        self.lock = threading.Lock()  # the trunk holds one frame, and its kernels check no size
