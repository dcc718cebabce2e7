"""Hold an exported network against torch, at sizes that its export never saw."""

import numpy as np
import torch

from spfnet_ros.errors import NetworkError
from spfnet_ros.evaluation.demo.scene import load_demo_scene
from spfnet_ros.network.export import dense_answer
from spfnet_ros.network.model import Model
from spfnet_ros.runtime.onnx_runtime import CPU, open_session
from spfnet_ros.simulation.resampling import resize_nearest

_CROPS = (480, 640), (203, 317), (17, 30)  # height and width
_TOLERANCE = 1e-3  # as a share of depth; rounding gives a tenth of it
_CONFIDENCE_TOLERANCE = 0.02
_MATCHING_SHARE = 0.999  # of the pixels. At a tie between two surfaces, rounding decides.


def check_export(model: bytes, network: Model, scale: float, has_zones: bool) -> float:
    """The difference in depth, as a share of it, that all but the ties stay within."""
    scene, session = load_demo_scene(scale), open_session(model, [CPU])
    enlarged, gaps = resize_nearest(scene.sensor, scene.camera.size), []
    for height, width in _CROPS:
        color, sensor = (image[:height, :width].copy() for image in (scene.color, enlarged))
        found = session.run(None, {"color": color, "sensor": sensor})
        with torch.inference_mode():
            tensors = torch.from_numpy(color), torch.from_numpy(sensor)
            answer = dense_answer(network, (scale, scale), has_zones, *tensors)
        depth, confidence = (plane.numpy() for plane in answer)
        gaps.append(float(np.quantile(np.abs(found[0] / depth - 1), _MATCHING_SHARE)))
        is_as_sure = (
            np.quantile(np.abs(found[1] - confidence), _MATCHING_SHARE) <= _CONFIDENCE_TOLERANCE
        )
        if not (gaps[-1] <= _TOLERANCE and is_as_sure):
            raise NetworkError(
                f"at {width}x{height} the export is {gaps[-1]:.1e} off torch's depth"
            )
    return max(gaps)
