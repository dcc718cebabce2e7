"""The frozen teachers of equation 2: DINOv2 for geometry, and SAM's image encoder for semantics."""

import re

import cv2
import safetensors.torch
import torch
from torch import Tensor

from spfnet_ros.arrays import IMAGENET_DEVIATION, IMAGENET_MEAN, Color, size_of
from spfnet_ros.errors import SpfnetError

GEOMETRY_MODEL = "vit_small_patch14_dinov2.lvd142m"
SEMANTIC_MODEL = "facebook/sam-vit-base"
GRID = 28  # features along a frame's longer side: two of SAM's attention windows

_SAM_NAMES_IN_TIMM = {
    r"^vision_encoder\.": "",
    r"^layers\.": "blocks.",
    r"^patch_embed\.projection": "patch_embed.proj",
    r"^neck\.conv1": "neck.0",
    r"^neck\.layer_norm1": "neck.1",
    r"^neck\.conv2": "neck.2",
    r"^neck\.layer_norm2": "neck.3",
    r"layer_norm": "norm",
    r"mlp\.lin": "mlp.fc",
}


class Teachers:
    """Downloads both models from the Hugging Face hub on first use: 460 MB."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        try:
            import timm
            from huggingface_hub import hf_hub_download
        except ImportError as error:
            raise SpfnetError(
                f"distillation needs the train extra ({error}): install it, "
                "or set distillation to 0 in the recipe"
            ) from error
        self._device, self._dtype = device, dtype
        self._dino = timm.create_model(GEOMETRY_MODEL, pretrained=True, dynamic_img_size=True)
        self._sam = timm.create_model("samvit_base_patch16")
        tensors = safetensors.torch.load_file(hf_hub_download(SEMANTIC_MODEL, "model.safetensors"))
        self._sam.load_state_dict(
            {_timm_name(name): tensors[name] for name in tensors if name.startswith("vision_enc")}
        )
        for model in (self._dino, self._sam):
            model.eval().to(device, dtype)

    @torch.no_grad()
    def __call__(self, color: Color) -> list[Tensor]:
        """Geometry, then semantics: each C x rows x columns, over the whole frame."""
        size = size_of(color)
        columns, rows = (max(1, round(GRID * side / max(size))) for side in size)
        features = []
        for model, patch in ((self._dino, 14), (self._sam, 16)):
            image = cv2.resize(color, (columns * patch, rows * patch), interpolation=cv2.INTER_AREA)
            normalised = (image / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
            batch = torch.from_numpy(normalised).permute(2, 0, 1)[None]
            features.append(model.forward_features(batch.to(self._device, self._dtype))[0])
        patches = features[0][self._dino.num_prefix_tokens :].T.reshape(-1, rows, columns)
        return [patches.float().cpu(), features[1].float().cpu()]


def _timm_name(name: str) -> str:
    for pattern, replacement in _SAM_NAMES_IN_TIMM.items():
        name = re.sub(pattern, replacement, name)
    return name
