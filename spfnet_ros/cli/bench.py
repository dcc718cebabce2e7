"""`spfnet bench`."""

import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from spfnet_ros.arrays import Size
from spfnet_ros.cli.options import Given, Peers, load_peers, with_settings
from spfnet_ros.cli.output import console, error_console, print_table, report_pipeline, track
from spfnet_ros.errors import InputError
from spfnet_ros.formats.output_files import check_output, write_whole
from spfnet_ros.messages.stream import MessageStream
from spfnet_ros.settings import ENGINE_SETTINGS, WIDEST_OUTPUT, Settings

_SIZES = ["640x480", "1280x720", "1920x1080"]
_KINDS = {"registered": [True], "unregistered": [False], "both": [True, False]}
_FIGURES = {  # of a case: heading and format
    "first_frame_ms": ("first frame, ms", ".0f"),
    "matrix_product_ms": ("5 GFLOP product, ms", ".1f"),
    "joint_bilateral_ms": ("joint bilateral, ms", ".1f"),
    "color_blind_ms": ("colour-blind filter, ms", ".1f"),
    "costmap_ms": ("the costmap's clouds, ms", ".1f"),
    "gflop": ("network, GFLOP", ".1f"),
    "gpu_operations": ("GPU operations, a count", "d"),
    "gpu_gigabytes": ("GB that they move, a count", ".2f"),
    "peak_memory_mb": ("peak memory so far, MB", ".0f"),
    "memory_growth_mb": ("its growth, MB", ".0f"),
    "peak_gpu_memory_mb": ("peak GPU memory, MB", ".0f"),
    "node_start_s": ("node: two outputs after, s", ".1f"),
    "node_cloud_rate_hz": ("with depth and cloud, Hz", ".1f"),
    "node_rate_hz": ("with every output, Hz", ".1f"),
    "node_age_ms": ("its output's age, ms", ".0f"),
    "node_memory_mb": ("its memory, MB", ".0f"),
}


@with_settings(*ENGINE_SETTINGS)
def bench(
    given: Given,
    size: Annotated[
        list[str] | None,
        typer.Option(help="Output size. May be repeated.", show_default=", ".join(_SIZES)),
    ] = None,
    depth: Annotated[str, typer.Option(help="registered, unregistered or both.")] = "both",
    frames: Annotated[int, typer.Option(min=1, help="Frames to time in each case.")] = 100,
    peer_files: Peers = None,
    live: Annotated[bool, typer.Option(help="Also time the node, where there is ROS.")] = True,
    under_load: Annotated[
        bool, typer.Option("--under-load", help="Time the node in each case, with every output.")
    ] = False,
    out: Annotated[Path, typer.Option("--out", "-o", help="The JSON.")] = Path("spfnet_bench.json"),
    prints_json: Annotated[bool, typer.Option("--json", help="Print JSON and no table.")] = False,
) -> None:
    """Time each stage of a frame on this machine, and the live node."""
    # The other commands start faster without the demo's scene.
    from spfnet_ros.evaluation.benchmark.cases import make_case
    from spfnet_ros.evaluation.benchmark.machine import describe_machine
    from spfnet_ros.evaluation.benchmark.peers import (
        time_color_blind,
        time_joint_bilateral,
        time_peer,
    )
    from spfnet_ros.evaluation.benchmark.timing import stand_in_maps, time_case

    sizes = sorted({_parse_size(text) for text in size or _SIZES}, key=lambda s: s[0] * s[1])
    if depth not in _KINDS:
        raise InputError(f"--depth must be registered, unregistered or both, not {depth!r}")
    check_output(out, (".json",), may_replace=True)
    given |= {"max_width": str(WIDEST_OUTPUT)}
    stream = MessageStream(Settings(**given))
    pipeline = stream.pipeline
    report_pipeline(pipeline)
    peers = load_peers(peer_files, pipeline)
    if peers and depth == "unregistered":
        raise InputError("--peer is timed on registered depth: leave out --depth unregistered")
    found: dict[str, Any] = {"machine": None, "cases": [], "live": None}
    for each in sizes:  # the smallest first, because a process's peak memory never falls
        for is_registered in _KINDS[depth]:
            case = make_case(each, is_registered)
            figures = {"registered": is_registered, **time_case(stream, case, frames, track)}
            found["cases"].append(figures)
    found["machine"] = describe_machine(pipeline)  # as it ran, after any fallback

    for figures in found["cases"]:  # last, because their memory would count as ours
        figures |= {"joint_bilateral_ms": None, "color_blind_ms": None, "peers": {}}
        if figures["registered"]:
            case = make_case(figures["size"], is_registered=True)
            figures["joint_bilateral_ms"] = time_joint_bilateral(case)
            figures["color_blind_ms"] = time_color_blind(case)
            figures["peers"] = {name: time_peer(peer, case) for name, peer in peers.items()}

    if stand_in_maps(pipeline, case):
        error_console.print("Without --normal-model, the frozen models and the node are not timed")
    elif live and find_spec("rclpy"):
        from spfnet_ros.evaluation.benchmark.live_node import time_live_node, time_under_load

        timed = time_live_node(make_case(sizes[0], is_registered=True), given, frames)
        found["live"] = {"size": sizes[0], **timed}
        for figures in found["cases"] if under_load else ():
            figures |= time_under_load(make_case(figures["size"], figures["registered"]), given)
    elif live:
        error_console.print("The live node is not timed: this Python has no rclpy")
    write_whole(out, (text := json.dumps(found, indent=2)).encode())
    if prints_json:
        print(text)
    else:
        _print(found)
        console.print(f"JSON: {out}")


def _parse_size(text: str) -> Size:
    match = re.fullmatch(r"\s*(\d+)\s*[xX×*]\s*(\d+)\s*", text)  # noqa: RUF001
    if not match or not all(16 <= int(side) <= WIDEST_OUTPUT for side in match.groups()):
        raise InputError(f"a size is like 640x480, from 16 to {WIDEST_OUTPUT} a side, not {text!r}")
    return int(match[1]), int(match[2])


def _print(found: dict[str, Any]) -> None:
    console.print(", ".join(f"{name}: {value}" for name, value in found["machine"].items()))
    for is_registered, title in ((True, "Registered, x4"), (False, "Unregistered, from 640x576")):
        if not (cases := [c for c in found["cases"] if c["registered"] == is_registered]):
            continue
        stages = [
            [stage, *("{median:.1f} / {p99:.1f}".format(**c["stages_ms"][stage]) for c in cases)]
            for stage in cases[0]["stages_ms"]
        ]
        others = [
            [heading, *(format(case[key], style) for case in cases)]
            for key, (heading, style) in _FIGURES.items()
            if cases[0].get(key) is not None
        ]
        others += [
            [f"{name}, {unit}", *(f"{case['peers'][name][key]:.0f}" for case in cases)]
            for name in cases[0]["peers"]
            for key, unit in (("frame_ms", "ms"), ("gflop", "GFLOP"))
        ]
        sizes = ["{}x{}".format(*case["size"]) for case in cases]
        print_table(title, sizes, {"Median / 99 %, ms": stages, "Beside that": others})
    if live := found["live"]:
        console.print(
            "Live node at {size[0]}x{size[1]}: {rate_hz:.1f} Hz from a {camera_hz:.0f} Hz camera\n"
            "  publish to receive: {median:.1f} / {p99:.1f} ms\n"
            "  of that, outside the pipeline: {outside_pipeline_ms:.1f} ms, with transport\n"
            "  of that, to decode and publish: {decode_and_publish_ms:.1f} ms\n"
            "  age of its output at that rate: {age[median]:.1f} / {age[p99]:.1f} ms\n"
            "  1280x720 best-effort images that reach it: {large_images_received:.1%}\n"
            "  to fill a 1280x720 32FC1 message: {fill_message_ms:.1f} ms\n"
            "  from silence to its explanation: {explain_silence_ms:.0f} ms\n"
            "  from Ctrl-C to its exit: {exit_ms:.0f} ms".format(
                **live, **live["publish_to_receive_ms"], age=live["output_age_ms"]
            )
        )
