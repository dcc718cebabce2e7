"""`spfnet demo`."""

from pathlib import Path
from typing import Annotated

import typer

from spfnet_ros.cli.options import Given, with_settings
from spfnet_ros.cli.output import console, print_scores
from spfnet_ros.evaluation.tables import scores_as_json
from spfnet_ros.formats.output_files import write_whole
from spfnet_ros.pipeline.frame import blank_color
from spfnet_ros.ros import require_ros
from spfnet_ros.settings import ENGINE_SETTINGS, Settings


@with_settings(*ENGINE_SETTINGS, "network_range", "filter", "min_confidence", "max_hole")
def demo(
    given: Given,
    out: Annotated[Path, typer.Option(help="Folder for demo.png and demo.json.")] = Path(
        "demo_output"
    ),
    scale: Annotated[float, typer.Option(min=1, max=16, help="Colour pixels per ToF pixel.")] = 4,
    seconds: Annotated[float, typer.Option(min=0, help="How long to measure the rate.")] = 5,
) -> None:
    """Run the live node on a real scene with a simulated ToF camera, and draw the result."""
    Settings(**given)
    require_ros()
    # The other commands work without ROS, and start faster without the plotting libraries.
    from spfnet_ros.compiled import compile_kernels
    from spfnet_ros.evaluation.demo.picture import draw_demo
    from spfnet_ros.evaluation.demo.scene import load_demo_scene, score_demo
    from spfnet_ros.evaluation.harness import CAMERA_RATE, live_node

    out.mkdir(parents=True, exist_ok=True)
    compile_kernels()  # or the rate would be that of a first start
    scene = load_demo_scene(scale)
    with live_node(scene.camera, given) as camera:
        output, rate, _ = camera.play(scene.color, scene.sensor, seconds)
        misled = camera.play(scene.wrong_color, scene.sensor, 0).depth
        unaided = camera.play(blank_color(scene.camera.size), scene.sensor, 0).depth
    scores = score_demo(scene, output, misled, unaided)

    draw_demo(out / "demo.png", scene, output, scores, rate)
    write_whole(out / "demo.json", scores_as_json(scores, scale=scale, rate_hz=rate).encode())
    print_scores("Errors on the pixels that all methods fill", scores)
    console.print(f"The node published {rate:.1f} Hz from a {CAMERA_RATE:.0f} Hz camera.")
    console.print(f"Picture: {out / 'demo.png'}")
