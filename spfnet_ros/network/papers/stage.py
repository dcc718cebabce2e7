"""One APP-OPE stage at the paper's size. The equations are those of the real-time model."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from spfnet_ros.network.blocks import conv
from spfnet_ros.network.model import Priors
from spfnet_ros.network.papers.blocks import Group, enlargement_by, reduction_by
from spfnet_ros.network.spfnet_d.embedding import filter_per_pixel
from spfnet_ros.network.spfnet_d.propagation import similarity_weights

REDUCTION = 4  # of channel attention, where it is least

_SIMILARITY_FLOOR = 1e-20  # the authors' cosine has none to speak of, and faint features show it
_SUM_MARGIN = 1e-4


def for_each_prior(make: Callable[[], nn.Module]) -> nn.ModuleDict:
    return nn.ModuleDict({name: make() for name in Priors._fields})


def through(modules: nn.ModuleDict, priors: Priors) -> Priors:
    return Priors(**{name: modules[name](prior) for name, prior in priors._asdict().items()})


class _Side(nn.Module):
    """The layers that a mutual guided filter has twice: for depth, and for the prior."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.entry, self.exit = conv(width, width), conv(width, width)
        self.refine = Group(width, REDUCTION, 1)
        self.taps = nn.Sequential(conv(width, width, 1), nn.ReLU(), conv(width, 9, 1))
        self.mix = conv(9, 9, 1)

    def kernels(self, features: Tensor, similarity: Tensor, divisor: Tensor) -> Tensor:
        kernels = self.mix(self.taps(features) * (1 + similarity)).tanh() / divisor
        return kernels / (kernels.abs().sum(1, keepdim=True) + _SUM_MARGIN).clamp(min=1)


class _MutualFilter(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.depth, self.prior = _Side(width), _Side(width)
        self.divisor = nn.Parameter(torch.tensor([4.5]))

    def forward(self, depth: Tensor, prior: Tensor, similarity: Tensor) -> tuple[Tensor, Tensor]:
        depth, prior = self.depth.entry(depth), self.prior.entry(prior)
        kernels = self.prior.kernels(prior, similarity, self.divisor)
        depth = filter_per_pixel(self.depth.refine(depth), kernels)  # equation 7
        kernels = self.depth.kernels(depth, similarity, self.divisor)
        prior = filter_per_pixel(self.prior.refine(prior), kernels)  # equation 8
        return self.depth.exit(depth), self.prior.exit(prior)


class _Embedding(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.project = conv(width, width)
        self.entries = for_each_prior(lambda: conv(width, width))
        self.filters = for_each_prior(lambda: _MutualFilter(width))
        self.merges = for_each_prior(lambda: conv(width, width))
        self.fuse, self.exit = conv(3 * width, width, 1), conv(width, channels)

    def forward(self, depth: Tensor, priors: Priors, weights: Priors) -> tuple[Tensor, Priors]:
        running = depth = self.project(depth)
        embedded, filtered_priors = [], []
        entered = through(self.entries, priors)
        for name, prior, weight in zip(Priors._fields, entered, weights, strict=True):
            filtered_depth, filtered_prior = self.filters[name](running, prior, weight)
            running = self.merges[name](running + filtered_depth)  # equation 5
            embedded.append(running)
            filtered_priors.append(filtered_prior)
        normal, semantic, rgb = embedded
        fused = depth + self.fuse(torch.cat([rgb, normal, semantic], 1))
        return self.exit(fused), Priors(*filtered_priors)


class FullSizeStage(nn.Module):
    """Depth of `channels` at the sensor's size gains `width` more. Priors come at full size."""

    def __init__(self, channels: int, width: int, scale: int, reductions: tuple[int, int]) -> None:
        """`reductions` are those of the priors' attention and of depth's."""
        super().__init__()
        narrow, wide = reductions
        self.reduce = for_each_prior(lambda: reduction_by(scale, width))
        self.refine = for_each_prior(lambda: Group(width, narrow, 2))
        self.project = nn.Sequential(conv(channels, width, 1), Group(width, REDUCTION, 2))
        self.normal_gamma, self.semantic_gamma = (nn.Parameter(torch.zeros(1)) for _ in range(2))
        self.enhance = for_each_prior(lambda: conv(width, width, 1))
        self.embedding = _Embedding(channels, width)
        self.aggregate = nn.Sequential(
            conv(channels + 3 * width, channels, 1), Group(channels, wide, 4)
        )
        self.widen = nn.Sequential(
            conv(channels, channels + width, 1), Group(channels + width, wide, 4)
        )
        self.enlarge = for_each_prior(lambda: enlargement_by(scale, width))

    def forward(self, depth: Tensor, priors: Priors) -> tuple[Tensor, Priors]:
        coarse = through(self.refine, through(self.reduce, priors))
        projected = self.project(depth)
        gammas = torch.cat([self.normal_gamma, self.semantic_gamma])
        weights = similarity_weights(coarse, projected, gammas, _SIMILARITY_FLOOR)
        weighted = Priors(*(x * (1 + weight) for x, weight in zip(coarse, weights, strict=True)))
        embedded, filtered = self.embedding(projected, through(self.enhance, weighted), weights)
        stacked = torch.cat([embedded, filtered.rgb, filtered.semantic, filtered.normal], 1)
        depth = self.widen(depth + self.aggregate(stacked))  # equation 6
        return depth, Priors(*map(torch.add, priors, through(self.enlarge, filtered)))
