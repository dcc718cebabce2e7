"""Put a model on the engine that a plan names."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from typing import Any, NamedTuple, cast

import torch

from spfnet_ros.network.export import export_graph
from spfnet_ros.network.model import Images, Model, ModelInput, Prediction
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.network.spfnet_d.sizing import at_working_size
from spfnet_ros.runtime.engines import Engine, Plan
from spfnet_ros.runtime.plans import start_onnx_engine


class Started(NamedTuple):
    predict: Callable[[ModelInput], Prediction]
    description: str  # the engine's name and precision


def start_model(model: Model, plan: Plan) -> Started:
    """Plans name another engine or fewer bits only for a model that `runs_on_engines`."""
    if plan.engine == "torch":
        # The original stays on the CPU, which can then take over from a GPU that fails.
        copy: Any = deepcopy(model)
        copy.to(plan.device, memory_format=torch.channels_last)
        if not plan.allows_half:
            return Started(copy.predict, "torch, float32")
        half = "float16" if plan.uses_gpu else "bfloat16"
        copy.convolve_in(getattr(torch, half))
        return Started(copy.predict, f"torch, {half}")
    network = cast(SpfnetD, model)
    in_int8 = plan.allows_int8 and bool(network.input_ranges)

    @cache
    def engine_for(in_large_cells: bool) -> Engine:
        return start_onnx_engine(export_graph(network, in_int8, in_large_cells), plan)

    def graph(images: Images, in_large_cells: bool) -> Prediction:
        engine = engine_for(in_large_cells)
        return Prediction(*engine(images.color.permute(0, 2, 3, 1), *images[1:]))

    return Started(
        partial(at_working_size, graph),
        f"{engine_for(False).name}, {'int8' if in_int8 else 'float32'}",
    )
