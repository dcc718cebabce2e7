"""Hold an exported network against torch, at sizes that its export never saw."""

import numpy as np
import torch

from spfnet_ros.errors import NetworkError
from spfnet_ros.evaluation.demo.scene import load_demo_scene
from spfnet_ros.network.spfnet_d.export import dense_answer
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.runtime.onnx_runtime import CPU, open_session
from spfnet_ros.simulation.resampling import resize_nearest

_CROPS = (480, 640), (203, 317), (17, 30)  # height and width
_TOLERANCE = 1e-3  # as a share of depth; rounding gives a tenth of it
_CONFIDENCE_TOLERANCE = 0.02


def check_export(model: bytes, network: SpfnetD, scale: float) -> float:
    """The largest difference in depth, as a share of it."""
    scene, session = load_demo_scene(scale), open_session(model, [CPU])
    enlarged, gaps = resize_nearest(scene.sensor, scene.camera.size), []
    for height, width in _CROPS:
        color, sensor = (image[:height, :width].copy() for image in (scene.color, enlarged))
        found = session.run(None, {"color": color, "sensor": sensor})
        with torch.inference_mode():
            tensors = torch.from_numpy(color), torch.from_numpy(sensor)
            depth, confidence = (x.numpy() for x in dense_answer(network, *tensors, (scale, scale)))
        gaps.append(float(np.abs(found[0] / depth - 1).max()))
        is_as_sure = np.abs(found[1] - confidence).max() <= _CONFIDENCE_TOLERANCE
        if not (gaps[-1] <= _TOLERANCE and is_as_sure):
            raise NetworkError(
                f"at {width}x{height} the export is {gaps[-1]:.1e} off torch's depth"
            )
    return max(gaps)
