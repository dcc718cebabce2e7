"""Give Fast DDS room for large images."""

import os
import shutil
from pathlib import Path

PROFILE = Path(__file__).with_name("fastdds.xml")
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")

_FOUND_BY_NAME = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_SHARED_MEMORY = Path("/dev/shm")
_LEAST_FREE = 256 << 20  # bytes. Docker gives 64 MiB by default, which the segment would fill.


def profile_variable() -> str:
    """Fast DDS 3, from Kilted on, renamed it."""
    return PROFILE_VARIABLES[os.environ.get("ROS_DISTRO", "jazzy") >= "kilted"]


def profile_environment() -> dict[str, str]:
    """Return the variable that names the shipped profile, unless the user has set up Fast DDS."""
    if any(map(os.environ.get, (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))):
        return {}
    if any(map(os.path.exists, _FOUND_BY_NAME)) or not _SHARED_MEMORY.is_dir():
        return {}
    has_room = shutil.disk_usage(_SHARED_MEMORY).free >= _LEAST_FREE
    return {profile_variable(): str(PROFILE)} if has_room else {}


def carry_large_messages() -> None:
    """Call this before `rclpy.init`."""
    os.environ.update(profile_environment())


def advice_on_loss() -> str:
    middleware = os.environ.get("RMW_IMPLEMENTATION", "")
    if "cyclonedds" in middleware:
        name, fix = "Cyclone DDS", "raise net.core.rmem_max and its SocketReceiveBufferSize"
    elif "zenoh" in middleware:
        name, fix = "Zenoh", "turn on its shared memory"
    else:
        name, fix = "Fast DDS", f"start it with {profile_variable()}={PROFILE}"
    return f"{name} loses large best-effort images: make the driver reliable, or {fix}"
