"""Equals `PriorPropagation` and `PriorEmbedding` of one stage, for bands of rows at once."""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_bands, with_overlap
from spfnet_ros.compiled.trunk import planar
from spfnet_ros.compiled.trunk.features import aligned_zeros
from spfnet_ros.compiled.trunk.parameters import Parameters
from spfnet_ros.compiled.trunk.planar import ENERGIES, PRIORS
from spfnet_ros.compiled.trunk.pointwise import Pointwise
from spfnet_ros.compiled.trunk.products import BLOCK
from spfnet_ros.compiled.vectors import LANES, whole_vectors

_REACH = 4  # rows: one for the similarity, one to enhance a prior, and two more through the filters


class Planes:
    """What one band works on, laid out as `planar` describes. All stages use it in turn."""

    def __init__(self, rows: int, width: int, count: int) -> None:
        """`count` is the number of channels in a prior."""

        def planes(channels: int) -> Array:
            return aligned_zeros(rows + 2, channels, whole_vectors(width) + 2 * LANES)

        self.width = width
        self.projected = planes(2 * count)  # depth for APP, and for OPE
        self.priors, self.weighted = planes(PRIORS * count), planes(PRIORS * count)
        self.energies, self.similarities = planes(ENERGIES), planes(PRIORS)
        self.enhanced, self.filtered_depth = planes(count), planes(count)
        self.results = planes(2 * PRIORS * count)  # the filtered priors, then the embedded depths
        self.work = aligned_zeros(2, 9 * count + BLOCK, LANES)

    def as_features(self, planes: Array) -> Array:
        return planes[1:-1, :, LANES : LANES + self.width].swapaxes(1, 2)

    def clear_right_border(self, planes: Array) -> None:
        """Kernels write whole vectors, and so past the image, where a neighbour expects zero."""
        planes[:, :, LANES + self.width] = 0


PlanesByBand = dict[tuple[int, int], Planes]


class _Weights(NamedTuple):
    """For one prior."""

    enhance: Array
    prior_to_depth: tuple[Array, float]
    depth_to_prior: tuple[Array, float]
    merge: Array


class PriorStage:
    def __init__(self, stage: Parameters) -> None:
        app, ope = stage["propagation"], stage["embedding"]
        projections = app["project"], ope["project"]
        self._count = len(app["project"].bias)
        self._project = Pointwise(
            np.vstack([layer.matrix for layer in projections]),
            np.hstack([layer.bias for layer in projections]),
        )
        self._gammas = app.value("gamma")

        def generator(of: Parameters) -> tuple[Array, float]:
            return of["taps"].matrix_and_bias, float(of.value("divisor"))

        self._by_prior = [
            _Weights(
                app["enhance"][prior].matrix_and_bias,
                generator(ope["filters"][prior]["prior_to_depth"]),
                generator(ope["filters"][prior]["depth_to_prior"]),
                ope["merges"][prior].matrix_and_bias,
            )
            for prior in range(PRIORS)
        ]

        # Equation 6 is two linear layers in a row, which make one.
        fuse, aggregate = ope["fuse"], ope["aggregate"]
        of_priors, of_fused = np.hsplit(aggregate.matrix, [PRIORS * self._count])
        self._from_depth = Pointwise(np.eye(len(of_fused)) + of_fused)
        self._from_results = Pointwise(
            np.hstack([of_priors, of_fused @ fuse.matrix]), aggregate.bias + of_fused @ fuse.bias
        )

    def __call__(
        self, depth: Array, priors: Array, out: Array, priors_out: Array, scratch: PlanesByBand
    ) -> None:
        """All are h x w x channels. The three priors lie one after another."""
        height, width, channels = depth.shape

        def embed(first: int, end: int) -> None:
            wide, own = with_overlap(first, end, _REACH)
            if (first, end) not in scratch:
                scratch[first, end] = Planes(len(depth[wide]), width, self._count)
            planes = scratch[first, end]
            planar.copy_in(self._project(depth[wide]), planes.projected)
            planar.copy_in(priors[wide], planes.priors)
            self._filter(planes)
            results, target = planes.as_features(planes.results)[own], out[first:end]
            self._from_results(results, target, self._from_depth(depth[first:end], target))
            priors_out[first:end] = results[..., : PRIORS * self._count]

        in_bands(embed, height, width * channels)

    def _filter(self, planes: Planes) -> None:
        def part(of: Array, number: int) -> Array:
            return of[:, number * self._count : (number + 1) * self._count]

        planar.find_energies(part(planes.projected, 0), planes.priors, planes.energies)
        planar.weigh(
            planes.energies, self._gammas, planes.priors, planes.similarities, planes.weighted
        )
        running, work = part(planes.projected, 1), planes.work
        prior, depth = planes.enhanced, planes.filtered_depth
        for number, weights in enumerate(self._by_prior):
            plain, weighted = part(planes.priors, number), part(planes.weighted, number)
            planar.enhance(plain, weighted, weights.enhance, work, prior)
            planes.clear_right_border(prior)
            similarity = planes.similarities[:, number : number + 1]
            filtered, embedded = part(planes.results, number), part(planes.results, PRIORS + number)
            planar.guided_filter(running, prior, similarity, *weights.prior_to_depth, work, depth)
            planar.guided_filter(prior, depth, similarity, *weights.depth_to_prior, work, filtered)
            planar.merge(running, depth, weights.merge, work, embedded)
            planes.clear_right_border(embedded)
            running = embedded
