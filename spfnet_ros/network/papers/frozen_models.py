"""The frozen models that make SPFNet's normal and semantic maps from colour."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import IMAGENET_DEVIATION, IMAGENET_MEAN, Array, Color, PriorMaps, size_of
from spfnet_ros.errors import InputError, WeightsError
from spfnet_ros.network.papers.spfnet import map_planes
from spfnet_ros.settings import Settings

_NORMAL_SIDE = 384  # Omnidata's, for a file that takes any size
_SAM_SIDE = 1024
_PROMPTS_A_SIDE = 16
_LEAST_QUALITY, _LEAST_STABILITY, _MOST_OVERLAP = 0.88, 0.95, 0.7  # as SAM's authors set them
_GOLDEN = 0.618034  # steps by it keep every level far from those just before it


class MapMaker:
    """Takes the maps that come with a frame, or else loads the frozen models and runs them."""

    def __init__(self, settings: Settings, device: torch.device) -> None:
        self._settings, self.device = settings, device

    def planes(
        self, given: PriorMaps | None, raw: Color, into_view: Callable[[Array], Array]
    ) -> Array:
        """Return HxWx4 float32 in the network's view, each map from 0 to 1."""
        if given is not None:
            return into_view(map_planes(given, raw))
        color = into_view(raw)
        return map_planes(PriorMaps(self._normals(color), self._segments(color)), color)

    @cached_property
    def _normals(self) -> "NormalModel":
        if not self._settings.normal_model:
            raise InputError(
                "SPFNet needs a normal and a semantic map. Give them as files, or name an ONNX "
                "model of normals with normal_model (--normal-model): see docs/research/models.md"
            )
        return NormalModel(Path(self._settings.normal_model).expanduser(), self.device)

    @cached_property
    def _segments(self) -> "SegmentModel":
        return SegmentModel(self._settings.semantic_model, self.device)


class NormalModel:
    """An ONNX file from 1x3xHxW RGB, 0 to 1. Its first output of three planes is taken."""

    def __init__(self, path: Path, device: torch.device) -> None:
        try:
            from spfnet_ros.runtime import onnx_runtime
        except ImportError as error:
            raise WeightsError(f"normal_model needs the priors extra ({error})") from error
        self._path = path
        try:
            providers: list[Any] = [onnx_runtime.CPU]
            if device.type == "cuda" and onnx_runtime.has_provider(onnx_runtime.CUDA):
                providers.insert(0, (onnx_runtime.CUDA, {"device_id": device.index or 0}))
            self._session = onnx_runtime.open_session(path, providers)
            (self._input,) = self._session.get_inputs()
            _, _, height, width = self._input.shape
            self._size = [n if isinstance(n, int) else _NORMAL_SIDE for n in (width, height)]
        except Exception as error:  # ONNX Runtime's errors have no base of their own
            raise WeightsError(f"{path} is not an ONNX model of one image: {error}") from error

    def __call__(self, color: Color) -> Array:
        image = cv2.resize(color, self._size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
        try:
            outputs = self._session.run(None, {self._input.name: image.transpose(2, 0, 1)[None]})
        except Exception as error:
            raise WeightsError(f"{self._path} does not take 1x3xHxW floats: {error}") from error
        normals = next((x for x in outputs if x.ndim == 4 and x.shape[:2] == (1, 3)), None)
        if normals is None:
            raise WeightsError(f"{self._path} has no output of 1x3xHxW normals")
        return cv2.resize(normals[0].transpose(1, 2, 0).astype(np.float32), size_of(color))


class Segment(NamedTuple):
    quality: float
    logits: Tensor  # hxw, above 0 inside


class SegmentModel:
    """SAM (Kirillov et al., ICCV 2023), prompted on a grid."""

    def __init__(self, name: str, device: torch.device) -> None:
        try:
            from transformers import SamModel
        except ImportError as error:
            raise WeightsError(f"semantic_model needs the priors extra ({error})") from error
        try:
            model, report = SamModel.from_pretrained(
                str(Path(name).expanduser()), use_safetensors=True, output_loading_info=True
            )
        except Exception as error:  # the hub's and the files' errors have no common base
            raise WeightsError(f"cannot load {name} as SAM: {error}") from error
        if report["missing_keys"]:  # transformers would run with those at random
            raise WeightsError(f"{name} is not SAM: it lacks {min(report['missing_keys'])}")
        self._model: Any = model.to(device).eval()

    @torch.inference_mode()
    def __call__(self, color: Color) -> Array:
        width, height = (max(4, round(n * _SAM_SIDE / max(size_of(color)))) for n in size_of(color))
        image = (cv2.resize(color, (width, height)) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        batch = torch.from_numpy(image).float().permute(2, 0, 1)[None].to(self._model.device)
        batch = functional.pad(batch, (0, _SAM_SIDE - width, 0, _SAM_SIDE - height))
        embedding = self._model.get_image_embeddings(batch)
        centres = (torch.arange(_PROMPTS_A_SIDE, device=batch.device) + 0.5) / _PROMPTS_A_SIDE
        segments: list[Segment] = []
        for points in torch.cartesian_prod(centres * width, centres * height).split(len(centres)):
            found = self._model(image_embeddings=embedding, input_points=points[None, :, None])
            logits = found.pred_masks[0].flatten(0, 1)[:, : height // 4, : width // 4]
            stability = (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2))
            quality = found.iou_scores.flatten()
            is_good = (quality > _LEAST_QUALITY) & (stability > _LEAST_STABILITY)
            segments += map(Segment, quality[is_good].tolist(), logits[is_good].cpu())
        return paint(segments, color.shape[:2])


def paint(segments: list[Segment], shape: tuple[int, ...]) -> Array:
    """A grey level for each distinct segment, small ones on top, and 0 where there is none."""
    kept: list[Tensor] = []
    for _, logits in sorted(segments, key=lambda segment: -segment.quality):
        if all(_overlap(logits > 0, other > 0) < _MOST_OVERLAP for other in kept):
            kept.append(logits)
    levels = torch.zeros(shape)
    for number, logits in enumerate(sorted(kept, key=lambda x: -int((x > 0).sum())), 1):
        inside = functional.interpolate(logits[None, None], shape, mode="bilinear")[0, 0] > 0
        levels[inside] = number * _GOLDEN % 1
    return levels.numpy()


def _overlap(first: Tensor, second: Tensor) -> float:
    return float((first & second).sum() / (first | second).sum())
