"""The compiled stages, as the pipeline calls them. Importing this compiles or loads them all."""

from typing import cast

import torch
from torch import Tensor

from spfnet_ros import kernel_cache
from spfnet_ros.compiled.filter.output import filter_estimate
from spfnet_ros.compiled.jit import with_whole_rows
from spfnet_ros.compiled.network import heads, inputs
from spfnet_ros.compiled.network.inputs import CellInput
from spfnet_ros.compiled.trunk.trunk import Trunk
from spfnet_ros.compiled.view.view import CompiledView
from spfnet_ros.network.engines.base import TrunkEngine
from spfnet_ros.network.engines.numba_engine import NumbaEngine
from spfnet_ros.network.model import Engine, ModelInput
from spfnet_ros.network.spfnet_d import layer_head
from spfnet_ros.stages.filter.rules import Estimate
from spfnet_ros.stages.kernels.windows import Scale

__all__ = ["CompiledView", "estimate", "filter_estimate", "prepare"]

kernel_cache.mark_complete()


def prepare(color: Tensor, depth: Tensor, scale: Scale) -> CellInput:
    return inputs.prepare(with_whole_rows(color.numpy()), with_whole_rows(depth.numpy()), scale)


def estimate(engine: Engine, frame: ModelInput) -> Estimate:
    planes = cast(CellInput, frame.planes)
    if isinstance(engine, NumbaEngine):
        with engine.lock:
            engine.trunk = engine.trunk or Trunk(engine.network)
            engine.trunk.run(planes)
            return heads.decode(engine.trunk.head, engine.trunk.has_layers, planes)
    cells = (torch.from_numpy(image[None]) for image in planes.for_trunk(slice(0, planes.cells[0])))
    head = cast(TrunkEngine, engine).head(*cells).numpy()[0]
    return heads.decode(head.__getitem__, head.shape[2] == layer_head.PLANES, planes)
