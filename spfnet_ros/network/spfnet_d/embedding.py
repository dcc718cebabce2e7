"""One-to-one prior embedding (OPE) with mutual guided filtering: section 3.3 of the paper."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.blocks import conv, fixed_conv
from spfnet_ros.network.model import Priors
from spfnet_ros.network.tensor_ops import is_exporting


def filter_per_pixel(features: Tensor, kernels: Tensor) -> Tensor:
    """Equations 7 and 8: NxCxHxW features plus their product with Nx9xHxW 3x3 kernels."""
    if is_exporting():
        return _filter_by_convolutions(features, kernels)
    patches = functional.unfold(features, 3, padding=1).unflatten(1, (-1, 9))
    return features + (patches * kernels.flatten(2)[:, None]).sum(2).view(features.shape)


def _filter_by_convolutions(features: Tensor, kernels: Tensor) -> Tensor:
    """The same, for engines: they run three fixed convolutions faster than nine slices."""
    count = int(features.shape[1])
    channels, taps = np.eye(count)[..., None, None], np.eye(9)
    shifted = fixed_conv(features, np.kron(taps.reshape(9, 1, 3, 3), channels))
    weights = fixed_conv(kernels, taps.repeat(count, 0)[..., None, None])
    return features + fixed_conv(shifted * weights, np.tile(channels, (1, 9, 1, 1)))


class KernelGenerator(nn.Module):
    """A 3x3 kernel for each pixel, shared by all channels, with an absolute sum of at most 1."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.taps = conv(channels + 1, 9, 1)
        self.divisor = nn.Parameter(torch.tensor(4.5))

    def forward(self, guide: Tensor, similarity: Tensor) -> Tensor:
        kernels = self.taps(torch.cat([guide, similarity], 1)).tanh() / self.divisor
        if is_exporting():
            return kernels / fixed_conv(kernels.abs(), np.ones((9, 9, 1, 1))).clamp(min=1)
        return kernels / kernels.abs().sum(1, keepdim=True).clamp(min=1)


class MutualGuidedFilter(nn.Module):
    """The prior filters depth, and the filtered depth then filters the prior."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.prior_to_depth = KernelGenerator(channels)
        self.depth_to_prior = KernelGenerator(channels)

    def forward(self, depth: Tensor, prior: Tensor, similarity: Tensor) -> tuple[Tensor, Tensor]:
        depth = filter_per_pixel(depth, self.prior_to_depth(prior, similarity))
        return depth, filter_per_pixel(prior, self.depth_to_prior(depth, similarity))


class PriorEmbedding(nn.Module):
    """Embed the normal, the semantic and the RGB prior into depth, one after another."""

    def __init__(self, depth_channels: int, prior_channels: int) -> None:
        super().__init__()
        count = len(Priors._fields)
        self.project = conv(depth_channels, prior_channels, 1)
        self.filters = nn.ModuleList(MutualGuidedFilter(prior_channels) for _ in range(count))
        self.merges = nn.ModuleList(
            conv(2 * prior_channels, prior_channels, 1) for _ in range(count)
        )
        self.fuse = conv(count * prior_channels, depth_channels, 1)
        self.aggregate = conv(count * prior_channels + depth_channels, depth_channels, 1)

    def forward(self, depth: Tensor, priors: Priors, weights: Priors) -> tuple[Tensor, Priors]:
        running = self.project(depth)
        embedded, filtered_priors = [], []
        for prior, weight, mutual_filter, merge in zip(
            priors, weights, self.filters, self.merges, strict=True
        ):  # equation 5
            filtered_depth, filtered_prior = mutual_filter(running, prior, weight)
            running = merge(torch.cat([running, filtered_depth], 1))
            embedded.append(running)
            filtered_priors.append(filtered_prior)
        fused = depth + self.fuse(torch.cat(embedded, 1))
        depth = depth + self.aggregate(torch.cat([*filtered_priors, fused], 1))  # equation 6
        return depth, Priors(*filtered_priors)
