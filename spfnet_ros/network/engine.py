"""Put a model on the engine that a plan names."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple, cast

import torch

from spfnet_ros.network.export import export_graph
from spfnet_ros.network.model import Images, Model, ModelInput, Prediction
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.network.spfnet_d.sizing import at_working_size
from spfnet_ros.runtime.engines import Plan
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
    engine = start_onnx_engine(export_graph(network, in_int8), plan)

    def graph(images: Images) -> Prediction:
        return Prediction(*engine(images.color.permute(0, 2, 3, 1), *images[1:]))

    return Started(
        partial(at_working_size, graph), f"{engine.name}, {'int8' if in_int8 else 'float32'}"
    )
