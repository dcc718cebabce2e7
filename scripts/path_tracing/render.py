"""Write path-traced views of furnished rooms as training data. See docs/research/training.md."""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from catalogue import list_models
from furnishing import furnish
from views import views_of

from spfnet_ros.arrays import Color
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.formats.compressed import decode_color_file

_SIDE = 416  # pixels: a crop of 384, and a margin of one sensor pixel
_TRIES = 12  # views of each room, of which about two thirds are kept


def write(out: Path, name: str, scene: Scene) -> None:
    cv2.imwrite(str(out / "rgb" / f"{name}.jpg"), scene.color[..., ::-1])
    cv2.imwrite(str(out / "depth" / f"{name}.tif"), np.nan_to_num(scene.depth, posinf=0))


def any_photo(photos: list[Path], random: np.random.Generator) -> Color:
    return decode_color_file(photos[random.integers(len(photos))].read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of images, for pictures and rugs")
    parser.add_argument("out", type=Path)
    parser.add_argument("--rooms", type=int, nargs=2, default=(0, 100), metavar=("FIRST", "END"))
    parser.add_argument("--furniture", type=Path, default="/usr/share/sweethome3d/furniture")
    options = parser.parse_args()
    models, photos = list_models(options.furniture), sorted(options.photos.iterdir())
    for role in ("rgb", "depth"):
        (options.out / role).mkdir(parents=True, exist_ok=True)
    for number in range(*options.rooms):
        random = np.random.default_rng(number)
        room = furnish(models, partial(any_photo, photos, random), random)
        for view, scene in enumerate(views_of(room, _SIDE, _TRIES, random)):
            write(options.out, f"room_{number:04}_{view:02}", scene)


if __name__ == "__main__":
    main()
