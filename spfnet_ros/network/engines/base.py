"""What the engines of the real-time model share."""

from abc import ABC, abstractmethod

from torch import Tensor

from spfnet_ros.network.model import ModelInput, Prediction
from spfnet_ros.network.spfnet_d.network import decode


class TrunkEngine(ABC):
    """Runs the layers that have weights."""

    description: str

    def __call__(self, inputs: ModelInput) -> Prediction:
        head = self.head(*inputs.planes.for_trunk())
        return decode(head.permute(0, 3, 1, 2).contiguous(), inputs.planes)

    @abstractmethod
    def head(self, *inputs: Tensor) -> Tensor:
        """Return `SpfnetD.head_by_cell` in float32, valid until the next call."""
