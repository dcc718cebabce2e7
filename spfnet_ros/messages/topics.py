"""What the names of a camera's topics mean. The launch files import this, so it needs no torch."""

import re
import shlex

TRANSPORTS = ("", "zstd", "compressedDepth", "compressed")  # of one image, the first is the best
VIDEO_TRANSPORTS = {  # image_transport's name for each type of message that carries H.264 or H.265
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "ffmpeg",
    "foxglove_msgs/msg/CompressedVideo": "foxglove",
}

_AXIAL = {"depth", "planar", "plane", "z"}
_RADIAL = {"distance", "radial", "perspective", "depthperspective", "euclidean"}


def split_transport(topic: str) -> tuple[str, str]:
    base, _, last = topic.rpartition("/")
    return (base, last) if last in TRANSPORTS else (topic, "")


def info_beside(image: str) -> str:
    """Where image_transport puts an image's CameraInfo."""
    return "".join(split_transport(image)[0].rpartition("/")[:2]) + "camera_info"


def words_of(topic: str) -> list[str]:
    """In lower case. AirSim's DepthPerspective is two words."""
    return re.split(r"[^a-z0-9]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", topic).lower())


def is_named_rectified(image: str) -> bool:
    words = words_of(_last_part(image))
    return bool({"rect", "rectified", "undistorted"}.intersection(words))


def is_named_radial(image: str) -> bool:
    """What comes last counts: /range_camera/depth is depth, and /depth_camera/distance is not."""
    if set(words_of(_last_part(image))) - {"image", "raw", "map"} == {"range"}:
        return True
    telling = [word for word in words_of(image) if word in _AXIAL | _RADIAL]
    return bool(telling) and telling[-1] in _RADIAL


def is_named_stretched(image: str) -> bool:
    """Basler's driver spreads the camera's range of depths over all 16 bits."""
    return _last_part(image) == "blaze_depth_map"


def explain_video(topic: str, kind: str) -> str:
    transport, images = VIDEO_TRANSPORTS[kind], f"{topic.rpartition('/')[0]}/decoded"
    remaps = (shlex.quote(rule) for rule in (f"in/{transport}:={topic}", f"out:={images}"))
    return (
        f"There is video on {topic}, but single images are needed. Make them with `ros2 run "
        f"image_transport republish {transport} raw --ros-args -p in_transport:={transport} "
        f"-p out_transport:=raw -r {' -r '.join(remaps)}`"
    )


def _last_part(image: str) -> str:
    return split_transport(image)[0].rpartition("/")[2]
