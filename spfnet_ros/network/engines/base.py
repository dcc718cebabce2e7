"""What the engines of the real-time model share."""

from abc import ABC, abstractmethod

from torch import Tensor

from spfnet_ros.network.model import ModelInput, Prediction
from spfnet_ros.network.spfnet_d.network import decode


class TrunkEngine(ABC):
    """Runs the layers that have weights. The head's values are always decoded by torch."""

    description: str

    def __call__(self, inputs: ModelInput) -> Prediction:
        return decode(self.head(*inputs.planes.for_trunk()), inputs.planes)

    @abstractmethod
    def head(self, *inputs: Tensor) -> Tensor:
        """Return `SpfnetD.trunk`'s first output in float32, valid until the next call."""
