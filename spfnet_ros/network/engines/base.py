"""What every engine shares."""

from abc import ABC, abstractmethod

from torch import Tensor

from spfnet_ros.network.inputs import NetworkInput
from spfnet_ros.network.spfnet_d.network import decode
from spfnet_ros.network.spfnet_d.prediction import Prediction


class Engine(ABC):
    description: str  # its name and precision
    can_be_captured = False  # in a CUDA graph

    def __call__(self, planes: NetworkInput) -> Prediction:
        return decode(self.head(*planes.for_trunk()), planes)

    @abstractmethod
    def head(self, *inputs: Tensor) -> Tensor:
        """`SpfnetD.trunk`'s first output in float32, on the inputs' device, until the next call."""
