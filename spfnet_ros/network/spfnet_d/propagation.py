"""All-in-one prior propagation (APP): section 3.2 of the SPFNet paper."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.blocks import conv, fixed_conv
from spfnet_ros.network.model import Priors
from spfnet_ros.network.tensor_ops import is_exporting

ENERGY_FLOOR = 1e-8  # under the product of two patches' energies


def patch_similarity(prior: Tensor, depth: Tensor, floor: float = ENERGY_FLOOR) -> Tensor:
    """Equation 3: the cosine between the 3x3 patches at each place. NxCxHxW twice to Nx1xHxW."""
    products = [(prior * depth), prior.square(), depth.square()]
    if is_exporting():  # to sum over channels, an engine would change their layout and back
        box = np.full((1, int(prior.shape[1]), 3, 3), 1 / 9)
        inner, prior_energy, depth_energy = (fixed_conv(product, box) for product in products)
    else:
        sums = torch.cat([product.sum(1, keepdim=True) for product in products], 1)
        inner, prior_energy, depth_energy = functional.avg_pool2d(sums, 3, 1, 1).split(1, 1)
    return inner * (prior_energy * depth_energy + floor).rsqrt()


def similarity_weights(
    priors: Priors, depth: Tensor, gammas: Tensor, floor: float = ENERGY_FLOOR
) -> Priors:
    """Equation 4: an Nx1xHxW weight for each prior."""
    normal, semantic, rgb = (patch_similarity(prior, depth, floor) for prior in priors)
    return Priors(normal, semantic, rgb + gammas[0] * normal + gammas[1] * semantic)


class PriorPropagation(nn.Module):
    """Weigh each prior by its likeness to depth, which damps texture that is not geometry."""

    def __init__(self, depth_channels: int, prior_channels: int) -> None:
        super().__init__()
        self.project = conv(depth_channels, prior_channels, 1)
        self.gamma = nn.Parameter(torch.zeros(2))
        self.enhance = nn.ModuleList(
            conv(prior_channels, prior_channels) for _ in range(len(Priors._fields))
        )

    def forward(self, depth: Tensor, priors: Priors) -> tuple[Priors, Priors]:
        """Return the enhanced priors and their Nx1xHxW similarity weights."""
        weights = similarity_weights(priors, self.project(depth), self.gamma)
        enhanced = (
            prior + enhance(prior * weight)
            for prior, weight, enhance in zip(priors, weights, self.enhance, strict=True)
        )
        return Priors(*enhanced), weights
