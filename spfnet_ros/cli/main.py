"""The commands of `spfnet`."""

import sys
from typing import Annotated

import typer

from spfnet_ros.allocator import keep_freed_memory
from spfnet_ros.cli.bag import bag
from spfnet_ros.cli.bench import bench
from spfnet_ros.cli.calibrate import calibrate
from spfnet_ros.cli.demo import demo
from spfnet_ros.cli.entry import version_line
from spfnet_ros.cli.evaluate import evaluate
from spfnet_ros.cli.export import export
from spfnet_ros.cli.image import image
from spfnet_ros.cli.output import error_console
from spfnet_ros.cli.train import train
from spfnet_ros.errors import SpfnetError

app = typer.Typer(
    help="Colour-guided super-resolution of time-of-flight depth.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(version_line())
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Holds the options that come before a command."""


app.command()(demo)
app.command()(image)
app.command()(bag)
app.command("eval")(evaluate)
app.command()(calibrate)
app.command()(train)
app.command()(export)
app.command()(bench)


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    keep_freed_memory()
    try:
        app(prog_name="spfnet")
    except (SpfnetError, OSError) as error:
        error_console.print(f"error: {error}")
        sys.exit(1)
