"""The libraries of the work that goes to a GPU server, where each one may have to be carried in.

One error then names all that are missing. This module imports none of them.
"""

import sys
from importlib.util import find_spec

_FOR_BOTH = "torch", "numpy", "cv2", "numba", "PIL", "pydantic", "yaml", "safetensors", "scipy"
NEEDS = {
    "train": (*_FOR_BOTH, "typer", "rich", "matplotlib"),
    "bench": (*_FOR_BOTH, "typer", "rich", "psutil", "skimage"),
}
_PACKAGES = {
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "skimage": "scikit-image",
}


def require_modules(*modules: str) -> None:
    if missing := [name for name in dict.fromkeys(modules) if not find_spec(name)]:
        packages = " ".join(_PACKAGES.get(name, name) for name in missing)
        sys.exit(f"error: libraries are missing. Run: {sys.executable} -m pip install {packages}")
