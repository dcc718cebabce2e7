"""Equals `stages.view.View`, whose tables it uses."""

import numpy as np
import torch
from torch import Tensor

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_bands, with_overlap
from spfnet_ros.compiled.sensor.survey import reduction_rank, survey
from spfnet_ros.compiled.view.dark_things import find_dropouts
from spfnet_ros.compiled.view.tracing import carry_depth, thinned, trace
from spfnet_ros.compiled.windows import window_max
from spfnet_ros.stages.filter.surfaces import OBSERVED, Surfaces
from spfnet_ros.stages.footprint import Footprint
from spfnet_ros.stages.registration import Sightlines
from spfnet_ros.stages.view import Guide, Registered, View


class CompiledView(View):
    def register(
        self, readings: Tensor, guide: Guide | None = None, keeps_speckles: bool = False
    ) -> Registered:
        raw, settings = readings.numpy(), self._settings
        found = survey(raw, self._limits, self._thin_radius, keeps_speckles, settings)
        source, gain = trace(self._registration, found.places)
        if self._oversampling > 1:
            rank = reduction_rank(raw, found, settings)
            source, gain = thinned(source, gain, self._oversampling, rank)
        offset, depth = self._registration.cells.offset, np.empty_like(gain)
        forward = 0.0 if offset is None else offset.item()
        in_bands(carry_depth, *depth.shape, found.depth.ravel(), source, gain, forward, depth)

        missing = ~np.isfinite(raw)
        small_holes = missing & (found.kind & OBSERVED > 0)
        dropouts = None
        if guide is not None and guide.is_real and small_holes.any():
            color = guide.color.numpy()
            dropouts = find_dropouts(self._find_dropouts, color, depth, source, small_holes)

        def leave_open(first: int, end: int) -> None:
            left_open = small_holes[first:end]
            if dropouts is not None:
                wide, own = with_overlap(first, end, self._limits.max_hole)
                doubtful = (small_holes[wide] & ~dropouts[wide]) | np.isinf(raw[wide])
                left_open = left_open & _spread(doubtful, missing[wide], self._limits.max_hole)[own]
            opened = np.flatnonzero(left_open)
            found.anchor[first:end].ravel()[opened] = np.nan
            found.kind[first:end].ravel()[opened] = 0

        in_bands(leave_open, *raw.shape)
        sightlines = Sightlines(torch.from_numpy(source), torch.from_numpy(gain), offset)
        planes = found.anchor, found.slack, found.leeway, found.kind
        surfaces = Surfaces(*map(torch.from_numpy, planes))
        whole = Footprint.everything(self.camera.size)
        return Registered(torch.from_numpy(depth), sightlines, readings, surfaces, whole)


def _spread(mask: Array, within: Array, steps: int) -> Array:
    for _ in range(steps):
        mask = window_max(mask.view(np.uint8), (1, 1)).view(bool) & within
    return mask
