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


def carry_large_messages() -> None:
    """Use the shipped profile unless the user has set up Fast DDS. Call it before `rclpy.init`."""
    if any(map(os.environ.get, (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))):
        return
    if any(map(os.path.exists, _FOUND_BY_NAME)) or not _SHARED_MEMORY.is_dir():
        return
    if shutil.disk_usage(_SHARED_MEMORY).free >= _LEAST_FREE:
        os.environ[profile_variable()] = str(PROFILE)
