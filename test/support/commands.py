import subprocess
import sys


def spfnet(*arguments, launcher=()):
    command = [sys.executable, *launcher, "-m", "spfnet_ros", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)
