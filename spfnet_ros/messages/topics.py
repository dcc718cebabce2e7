"""What the names of a camera's topics mean. The launch files import this, so it needs no torch."""

import re

TRANSPORTS = ("", "compressedDepth", "compressed")  # of one image, the first is the best


def split_transport(topic: str) -> tuple[str, str]:
    base, _, last = topic.rpartition("/")
    return (base, last) if last in TRANSPORTS else (topic, "")


def info_beside(image: str) -> str:
    """Where image_transport puts an image's CameraInfo."""
    return "".join(split_transport(image)[0].rpartition("/")[:2]) + "camera_info"


def words_of(topic: str) -> list[str]:
    return re.split(r"[^a-z0-9]+", topic.lower())


def is_named_rectified(image: str) -> bool:
    words = words_of(split_transport(image)[0].rpartition("/")[2])
    return bool({"rect", "rectified", "undistorted"}.intersection(words))


def is_named_radial(image: str) -> bool:
    """What comes last counts: /range_camera/depth is depth, and /depth_camera/distance is not."""
    telling = [word for word in words_of(image) if word in ("depth", "distance", "radial")]
    return bool(telling) and telling[-1] != "depth"
