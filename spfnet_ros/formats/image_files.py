"""Colour and depth in the files that people have: PNG, JPEG, TIFF and NumPy."""

from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np
import PIL.Image

from spfnet_ros.arrays import (
    LARGEST_COLOR,
    Array,
    Color,
    Depth,
    PriorMaps,
    Readings,
    from_sensor,
    to_millimetres,
)
from spfnet_ros.errors import InputError, prefix_errors
from spfnet_ros.formats.color_encodings import to_rgb
from spfnet_ros.formats.compressed import (
    UNREADABLE,
    check_claimed_size,
    decode_color_file,
    decode_file,
)
from spfnet_ros.formats.tiff import without_orientation

DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".npy")

_WANTED = "Give 16-bit or floating-point depth, as the camera's driver or SDK saves it"


def read_color(path: Path) -> Color:
    with prefix_errors(path):
        if not _is_numpy(path):
            return decode_color_file(_of_a_usable_size(path))
        pixels = np.atleast_3d(_load_array(path))
        if pixels.shape[2:] == (1,) and pixels.dtype.kind in "iuf":
            return to_rgb(pixels, "mono8")  # or intensity of any depth
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
            raise InputError(f"colour must be HxWx3 uint8 RGB, not {pixels.dtype} {pixels.shape}")
        return pixels[..., :3]


def read_depth(path: Path, unit: float = 0, offset: float = 0) -> Readings:
    """`unit` and `offset` are as `from_sensor` takes them."""
    with prefix_errors(path):
        pixels = _load_array(path) if _is_numpy(path) else decode_file(_of_a_usable_size(path))
        if pixels.ndim == 3 and pixels.shape[2] in (3, 4):
            if not all(np.array_equal(pixels[..., 0], pixels[..., n], True) for n in (1, 2)):
                raise InputError(f"it is a colour or colourised picture, not depth. {_WANTED}")
            pixels = pixels[..., 0]
        if pixels.dtype.itemsize == 1:
            raise InputError(f"it is an 8-bit picture, not metric depth. {_WANTED}")
        return from_sensor(pixels, unit, offset)


def read_maps(normal: Path, semantic: Path) -> PriorMaps:
    with prefix_errors(normal):
        normals = (
            _load_array(normal) if _is_numpy(normal) else decode_color_file(normal.read_bytes())
        )
    with prefix_errors(semantic):
        return PriorMaps(
            normals, _load_array(semantic) if _is_numpy(semantic) else _levels(semantic)
        )


def _levels(path: Path) -> Array:
    """Pillow, since it keeps a palette's indices, as SPFNet's authors read them."""
    contents = BytesIO(without_orientation(path.read_bytes()))
    try:
        with PIL.Image.open(contents) as image:
            return np.array(image.convert("L") if len(image.getbands()) > 1 else image)
    except OSError as error:
        raise InputError(UNREADABLE) from error


def encode_depth(depth: Depth, suffix: str) -> bytes:
    """PNG holds millimetres with 0 unknown; the others hold float32 metres with NaN unknown."""
    if suffix.lower() == ".npy":
        file = BytesIO()
        np.save(file, depth)
        return file.getvalue()
    pixels = to_millimetres(depth) if suffix.lower() == ".png" else depth
    return cv2.imencode(suffix, pixels)[1].tobytes()


def _of_a_usable_size(path: Path) -> bytes:
    check_claimed_size(contents := path.read_bytes(), LARGEST_COLOR, must_tell=False)
    return contents


def _is_numpy(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def _load_array(path: Path) -> Array:
    try:
        loaded = np.load(BytesIO(path.read_bytes()))
        names = list(getattr(loaded, "files", []))
        array = loaded[names[0]] if len(names) == 1 else loaded
    except (ValueError, EOFError, BadZipFile) as error:
        raise InputError("it is cut off, or not a NumPy array of numbers") from error
    if not isinstance(array, np.ndarray):
        raise InputError(f"it holds the arrays {', '.join(names)}. Save the one that is meant")
    return array.squeeze()
