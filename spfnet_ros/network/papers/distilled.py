"""SPFNet-D at the paper's size: SPFNet's depth branch, fed by two distilled encoders."""

from typing import Literal

import torch
from torch import Tensor, nn

from spfnet_ros.network.blocks import conv
from spfnet_ros.network.model import Descriptor, Encoded, Images, Prediction, Priors, Regression
from spfnet_ros.network.papers.base import PaperInput, PaperModel
from spfnet_ros.network.papers.blocks import enlargement_by, reduction_by, stem
from spfnet_ros.network.papers.branch import BranchSize, DepthBranch
from spfnet_ros.network.tensor_ops import box_blur

PRIOR_STRIDE = 8  # output pixels for each of a prior's features, and of a teacher's

_CONTRAST_WINDOW = 3, 3  # sensor pixels
_CONTRAST_FLOOR = 3e-3  # log depth. Below it, the input shows how faint the relief is.
_FIRST_LOG_ERROR = -1.5  # of the contrast


class FullArchitecture(BranchSize):
    model: Literal["spfnet_d_full"] = "spfnet_d_full"

    @property
    def prior(self) -> int:
        return self.width


class _Encoder(nn.Module):
    """Colour to features that a teacher can be held against, and those back to full size."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            conv(3, width),
            nn.ReLU(),
            conv(width, width),
            nn.ReLU(),
            reduction_by(PRIOR_STRIDE, width),
        )
        self.enlarge = enlargement_by(PRIOR_STRIDE, width)


class FullSpfnetD(PaperModel):
    def __init__(self, architecture: FullArchitecture) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.width
        name = f"SPFNet-D {width} wide x{architecture.scale}"
        self.descriptor = Descriptor(name, architecture.scale, needs_speckles=True)
        self.normal_encoder, self.semantic_encoder = _Encoder(width), _Encoder(width)
        self.rgb_stem = stem(3, width)
        self.branch = DepthBranch(architecture)
        self.error = conv(width, 1)
        for parameter in (*self.head.parameters(), *self.error.parameters()):
            nn.init.zeros_(parameter)  # training starts from plain interpolation

    @property
    def head(self) -> nn.Conv2d:
        return self.branch.head

    def predict_batch(self, batch: PaperInput) -> Prediction:
        return Regression(*self._run(batch.color, batch.sensor.log())[0].split(1, 1)).prediction()

    @staticmethod
    def prepare(images: Images) -> Images:
        return images

    def encode(self, images: Images) -> Encoded:
        """Both planes of the prediction, and for distillation the priors as first encoded."""
        return Encoded(*self._run(images.color / 255, images.sensor.log()))

    @staticmethod
    def decode(head: Tensor, images: Images) -> Regression:
        return Regression(*head.split(1, 1))

    def _run(self, color: Tensor, log_sensor: Tensor) -> tuple[Tensor, Priors]:
        color, log_sensor = (self.branch.whole_blocks(x, PRIOR_STRIDE) for x in (color, log_sensor))
        color, coarse = 2 * color - 1, self.branch.coarse(log_sensor)
        # Unlike a frame's extremes, local contrast is the same in a crop, and deaf to an outlier.
        relief = coarse - box_blur(coarse, _CONTRAST_WINDOW)
        contrast = (box_blur(relief.square(), _CONTRAST_WINDOW) + _CONTRAST_FLOOR**2).sqrt()
        normal, semantic = self.normal_encoder, self.semantic_encoder
        encoded = Priors(normal.encode(color), semantic.encode(color), self.rgb_stem(color))
        flows = normal.enlarge(encoded.normal), semantic.enlarge(encoded.semantic), encoded.rgb
        correction, hidden = self.branch(relief / contrast, Priors(*flows))
        contrast = self.branch.enlarged(contrast, "bilinear")
        log_depth = self.branch.enlarged(coarse) + contrast * correction
        return torch.cat(
            [log_depth, self.error(hidden) + contrast.log() + _FIRST_LOG_ERROR], 1
        ), encoded
