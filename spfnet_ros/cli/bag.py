"""`spfnet bag`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from spfnet_ros.bags.enhance import BagEnhancer
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.bags.writer import check_destination, room_at, write_bag
from spfnet_ros.cli import bag_options
from spfnet_ros.cli.options import (
    FRAME_SETTINGS,
    LENS_SETTINGS,
    Force,
    with_settings,
)
from spfnet_ros.cli.output import console, error_console, report_pipeline, track, warn
from spfnet_ros.errors import OutputError
from spfnet_ros.messages.outputs import OPTIONAL_OUTPUTS
from spfnet_ros.messages.stream import MessageStream

_SMALLER = "Free some space, or write less, as with --without points --without dense"
_INTERRUPTED = 130  # the exit status that a shell gives to Ctrl-C


class Output(str, Enum):
    DENSE = "dense"
    COLOR = "color"
    CONFIDENCE = "confidence"
    POINTS = "points"
    OBSTACLES = "obstacles"
    FREE_SPACE = "free_space"


@with_settings(
    *FRAME_SETTINGS,
    *LENS_SETTINGS,
    "filter",
    "refine_calibration",
    "temporal",
    "sync_tolerance",
    "color_time_offset",
    "color_timeout",
    "depth_encoding",
    "organized_points",
)
@bag_options.with_bag_options()
def bag(
    options: bag_options.Options,
    path: Annotated[Path, typer.Argument(help=bag_options.BAG_HELP)],
    out: Annotated[Path, typer.Option("--out", "-o", help="The new bag: a folder or a .mcap.")],
    keep_inputs: Annotated[
        bool, typer.Option("--keep-inputs", help="Copy the input images and CameraInfo too.")
    ] = False,
    without: Annotated[
        list[Output] | None, typer.Option(help="Leave this output out. May be repeated.")
    ] = None,
    force: Force = False,
) -> None:
    """Enhance every frame of a bag, and write the node's topics and TF to a new one."""
    left_out = [name for name in OPTIONAL_OUTPUTS if name.split("/")[0] in (without or [])]
    with open_bag(path) as source:
        check_destination(out, source.files, force)
        chosen, settings = options.for_bag(source)
        stream = MessageStream(settings)
        recording = bag_options.find_recording(source, chosen, settings)
        report_pipeline(stream.pipeline)
        enhancer = BagEnhancer(recording, stream, left_out, keep_inputs)
        count = len(enhancer.numbers)
        size, room = count * enhancer.rehearse(track), room_at(out)
        warn(early_doubts := list(recording.doubts))
        if size > room:
            raise OutputError(
                f"{out} would take about {decimal(size)}, and its disk has room for "
                f"{decimal(max(room, 0))}. {_SMALLER}"
            )
        error_console.print(f"Writing {count} frame(s), about {decimal(size)}")
        is_full = threading.Event()

        def must_stop() -> bool:
            if room_at(out) < 0:
                is_full.set()
            return is_full.is_set() or stop.is_set()

        with _stopping_gently() as stop, write_bag(out) as writer:
            tally = enhancer.write(writer, track, must_stop)
            if is_full.is_set() and writer.is_replacing:
                raise OutputError(f"the disk is nearly full, so {out} is unchanged. {_SMALLER}")
            if stop.is_set() and writer.is_replacing:
                error_console.print(f"Interrupted: {out} is unchanged")
                raise typer.Exit(_INTERRUPTED)

    warn(list(recording.doubts)[len(early_doubts) :])
    warn([*tally.color_faults.lines("without colour"), *tally.refusals.lines()])
    if fault := stream.alignment and stream.alignment.fault():
        warn([f"{fault}. Run spfnet calibrate on this bag"])
    if (backend := stream.pipeline.network.backend).has_lost_gpu:
        warn([f"the CPU took over, because {backend.fallback}"])
    filled, total = tally.filled / max(tally.written, 1), len(recording.colors)
    refused = len(tally.refusals) + total - count
    console.print(
        f"Wrote {tally.written} of {total} depth frame(s) to {out}, {filled:.1%} filled; "
        f"{tally.without_color} without colour, {refused} refused"
    )
    if is_full.is_set():
        raise OutputError(f"the disk is nearly full, so {out} holds the frames so far. {_SMALLER}")
    if stop.is_set():
        error_console.print("Interrupted: the bag is readable, and holds the frames so far")
        raise typer.Exit(_INTERRUPTED)


@contextmanager
def _stopping_gently() -> Iterator[threading.Event]:
    """Turn a request to stop into a flag, since an exception could cut a message in two."""
    stop = threading.Event()
    heard = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        heard.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in heard}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
