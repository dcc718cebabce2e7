"""The layers of `SpfnetD.trunk`, in its order."""

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_bands, in_chunks
from spfnet_ros.compiled.network.inputs import CellInput
from spfnet_ros.compiled.trunk.features import Features, padded
from spfnet_ros.compiled.trunk.parameters import Parameters
from spfnet_ros.compiled.trunk.planar import PRIORS
from spfnet_ros.compiled.trunk.pointwise import Doubling, Halving, Pointwise
from spfnet_ros.compiled.trunk.priors import PlanesByBand, PriorStage
from spfnet_ros.compiled.trunk.winograd import Convolution
from spfnet_ros.network.blocks import BRANCH_WEIGHT
from spfnet_ros.network.inputs import COLOR_PLANES, DEPTH_PLANES, STEP_PLANES
from spfnet_ros.network.spfnet_d import stray
from spfnet_ros.network.spfnet_d.network import Architecture, SpfnetD


class _Memory:
    """All features for one size of image. They are made once, since their borders stay zero."""

    def __init__(self, cells: tuple[int, int], architecture: Architecture) -> None:
        def features(step: int, channels: int, count: int) -> list[Features]:
            return [Features(cells[0] // step, cells[1] // step, channels) for _ in range(count)]

        prior = architecture.prior
        self.cells = cells
        self.detail, self.fine, self.fine_hidden = features(1, architecture.fine, 3)
        self.middle, self.next_middle = features(2, architecture.middle, 2)
        self.coarse, self.coarse_hidden = features(4, architecture.coarse, 2)
        self.encoded, self.encoded_hidden = features(2, 4 * prior, 2)
        (self.rgb_prior,), (self.learned_priors,) = features(2, prior, 1), features(2, 2 * prior, 1)
        # Each row holds one channel after another, as `PriorStage` has them.
        shape = cells[0] // 2, PRIORS * prior, cells[1] // 2
        self.priors, self.next_priors = (np.empty(shape, np.float32).swapaxes(1, 2) for _ in "ab")
        self.planes: PlanesByBand = {}


class _Residual:
    def __init__(self, block: Parameters) -> None:
        first, second = block["body"][0], block["body"][2]
        self._first = Convolution(first.weight, first.bias, activates=True)
        self._second = Convolution(BRANCH_WEIGHT * second.weight, BRANCH_WEIGHT * second.bias)

    def __call__(self, features: Features, hidden: Features) -> None:
        self._first(features, hidden)
        self._second(hidden, features, adds=True)


class _Stems:
    def __init__(self, network: Parameters) -> None:
        color, shortcut = network["color_stem"][0], network["depth_shortcut"]
        widen, narrow = network["depth_stem"][0], network["depth_stem"][2]
        of_depth, of_color = np.hsplit(widen.matrix, [-COLOR_PLANES])
        self._texture = Pointwise(color.matrix, color.bias, activates=True)
        self._widen_color = Pointwise(of_color, widen.bias)
        self._widen_depth = Pointwise(_for_all_planes(of_depth), activates=True)
        self._shortcut = Pointwise(_for_all_planes(shortcut.matrix), shortcut.bias)
        self._narrow = Pointwise(narrow.matrix, narrow.bias)

    def __call__(self, inputs: CellInput, texture: Array, detail: Array) -> None:
        def read(rows: slice) -> None:
            color, depth = inputs.for_trunk(rows)
            self._texture(color, texture[rows])
            hidden = self._widen_color(color)
            self._widen_depth(depth, hidden, plus=hidden)
            self._narrow(hidden, detail[rows], plus=self._shortcut(depth, detail[rows]))

        in_chunks(read, *inputs.cells)


class _PriorEncoders:
    """The normal and the semantic encoder run as one, whose weights keep them apart."""

    def __init__(self, network: Parameters) -> None:
        both, rgb = (network["normal_encoder"], network["semantic_encoder"]), network["rgb_encoder"]

        def biases(layer: int) -> Array:
            return np.hstack([encoder[layer].bias for encoder in both])

        def side_by_side(layer: int) -> Array:
            matrix = block_diag(*(encoder[layer].matrix for encoder in both))
            return matrix.reshape(len(matrix), -1, 3, 3)

        self._count = len(rgb.bias)
        self._rgb = Halving(rgb.weight, rgb.bias)
        self._first = Halving(np.vstack([each[0].weight for each in both]), biases(0), True)
        self._second = Convolution(side_by_side(2), biases(2), activates=True)
        self._third = Convolution(side_by_side(4), biases(4))

    def __call__(self, texture: Features, memory: _Memory) -> None:
        def halve(rows: slice) -> None:
            self._first(texture, memory.encoded, rows)
            self._rgb(texture, memory.rgb_prior, rows)

        in_chunks(halve, *memory.encoded.inner.shape[:2])
        self._second(memory.encoded, memory.encoded_hidden)
        self._third(memory.encoded_hidden, memory.learned_priors)

    def gather(self, memory: _Memory, rows: slice) -> None:
        learned, rgb = np.split(memory.priors[rows], [2 * self._count], 2)
        learned[...] = memory.learned_priors.inner[rows, :, : 2 * self._count]
        rgb[...] = memory.rgb_prior.inner[rows, :, : self._count]


class _Stray:
    """Equals `StrayEstimate`."""

    def __init__(self, module: Parameters) -> None:
        first, second = module["votes"][0], module["votes"][2]
        self._hidden = Pointwise(first.matrix, first.bias, activates=True)
        self._votes = Pointwise(second.matrix, second.bias)
        self._effect = module["effect"].matrix_and_bias

    def __call__(self, features: Array) -> None:
        height, width, channels = features.shape
        tallies = np.empty((2, height), np.float32)

        def count(rows: slice) -> None:
            outputs = self._votes(self._hidden(features[rows]))
            weight = expit(stray.WEIGHT_GAIN * outputs[..., 1] + stray.WEIGHT_BIAS)
            tallies[:, rows] = (outputs[..., 0] * weight).sum(1), weight.sum(1)

        in_chunks(count, height, width)
        total, weight = tallies.sum(1)
        estimate = np.clip(stray.USUAL + total / (weight + stray.USUAL_WEIGHT), 0, stray.LARGEST)
        effect = self._effect @ [stray.EFFECT_GAIN * (estimate - stray.USUAL), 1]
        gain, shift = (np.tile(padded(half, 0), width) for half in np.split(effect, 2))

        def adjust(first: int, end: int) -> None:
            rows = features[first:end].reshape(end - first, -1)
            rows *= 1 + gain
            rows += shift

        in_bands(adjust, height, width * channels)


class Trunk:
    """It keeps one frame's features, so one thread may use it at a time."""

    def __init__(self, network: SpfnetD) -> None:
        self._architecture = sizes = network.architecture
        self.has_layers = sizes.head == "layers"
        self._memory: _Memory | None = None
        layers = Parameters(network)
        self._stems, self._encoders = _Stems(layers), _PriorEncoders(layers)
        self._depth_block = _Residual(layers["depth_block"])
        self._reduce = Halving(layers["reduce"].weight, layers["reduce"].bias)

        context = layers["context"]
        self._to_context = Halving(context[0].weight, context[0].bias)
        self._context_blocks = _Residual(context[1]), _Residual(context[2])
        self._from_context = Doubling([context[3][0].matrix], context[3][0].bias)
        self._stray = None if network.stray is None else _Stray(layers["stray"])

        self._stages = [
            (PriorStage(stage) if sizes.app_ope else None, _Residual(stage["refine"]))
            for stage in map(Parameters, network.stages)
        ]
        enlarge, hidden = layers["enlarge"][0], layers["head_hidden"][0]
        self._enlarge = Doubling(np.hsplit(enlarge.matrix, [PRIORS * sizes.prior]), enlarge.bias)
        self._refine = _Residual(layers["refine"])
        of_features, of_detail = np.hsplit(hidden.matrix, 2)
        self._hidden_of_features = Pointwise(of_features, hidden.bias)
        self._hidden_of_detail = Pointwise(of_detail, activates=True)
        self._head = Pointwise(layers["head"].matrix, layers["head"].bias)

    def run(self, inputs: CellInput) -> None:
        """Run all but the last two layers."""
        if not self._memory or self._memory.cells != inputs.cells:
            self._memory = None  # first, so that both sizes are never held at once
            self._memory = _Memory(inputs.cells, self._architecture)
        memory = self._memory
        texture = memory.fine
        self._stems(inputs, texture.inner, memory.detail.inner)
        self._encoders(texture, memory)
        self._depth_block(memory.detail, memory.fine_hidden)
        self._reduce_with_context(memory)
        if self._stray:
            self._stray(memory.middle.inner)
        for embed, refine in self._stages:
            if embed:
                sources = memory.middle.inner, memory.priors
                embed(*sources, memory.next_middle.inner, memory.next_priors, memory.planes)
                memory.middle, memory.next_middle = memory.next_middle, memory.middle
                memory.priors, memory.next_priors = memory.next_priors, memory.priors
            refine(memory.middle, memory.next_middle)
        self._enlarge([memory.priors, memory.middle.inner], memory.detail.inner, memory.fine.inner)
        self._refine(memory.fine, memory.fine_hidden)

    def head(self, rows: slice) -> Array:
        """Those rows of `SpfnetD.head_by_cell`, padded to whole vectors, for the last `run`.

        A few rows at a time stay in the CPU's cache until they are decoded.
        """
        assert self._memory
        hidden = self._hidden_of_features(self._memory.fine.inner[rows])
        self._hidden_of_detail(self._memory.detail.inner[rows], hidden, plus=hidden)
        return self._head(hidden)

    def _reduce_with_context(self, memory: _Memory) -> None:
        middle, coarse = memory.middle, memory.coarse

        def reduce(rows: slice) -> None:
            self._reduce(memory.detail, middle, rows)
            self._encoders.gather(memory, rows)

        in_chunks(reduce, *middle.inner.shape[:2])
        in_chunks(lambda rows: self._to_context(middle, coarse, rows), *coarse.inner.shape[:2])
        for block in self._context_blocks:
            block(coarse, memory.coarse_hidden)
        self._from_context([coarse.inner], middle.inner, middle.inner)


def _for_all_planes(weight: Array) -> Array:
    """A network with the step head reads only some planes of depth. The rest get no weight."""
    if weight.shape[1] == DEPTH_PLANES:
        return weight
    widened = np.zeros((len(weight), DEPTH_PLANES))
    widened[:, np.r_[STEP_PLANES]] = weight
    return widened
