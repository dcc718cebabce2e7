"""The terminal. Markup is off, so that brackets in a user's file name stay text."""

import time
from collections.abc import Iterable, Iterator

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from spfnet_ros.evaluation.metrics import Scores
from spfnet_ros.evaluation.tables import Rows, rows
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.progress import Item

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
error_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_ROOMY_COLUMNS = 6  # more, as with peers, leave no room for padding
_LOG_PERIOD = 10  # seconds between lines of progress, where a bar cannot be drawn


def track(items: Iterable[Item], activity: str, total: int) -> Iterator[Item]:
    if error_console.is_terminal:
        columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
        with progress.Progress(*columns, console=error_console, transient=True) as bar:
            yield from bar.track(items, total, description=activity)
        return
    logged = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - logged > _LOG_PERIOD:
            logged = time.monotonic()
            error_console.print(f"{activity}: {done}/{total}")


def print_scores(title: str, scores: dict[str, Scores]) -> None:
    headings, *lines = zip(*rows(scores, ("rmse", "mae", "flying", "coverage")), strict=True)
    table = Table("method", title=title)
    for heading in headings:
        table.add_column(heading, justify="right")
    for method, cells in zip(scores, lines, strict=True):
        table.add_row(method, *cells)
    console.print(table)


def print_table(title: str, methods: Iterable[str], sections: dict[str, Rows]) -> None:
    """Methods are columns, so that all measures fit a terminal of 80."""
    table = Table(Column(no_wrap=True), title=title, box=box.SIMPLE_HEAD)
    for method in methods:
        heading = method.replace("colour-", "colour-\n")  # or it would be cut in mid-word
        table.add_column(heading, justify="right", overflow="fold")
    if len(table.columns) > _ROOMY_COLUMNS:
        table.padding = 0
    for section, lines in sections.items():
        table.add_row(section, style="bold")
        for heading, *cells in lines:
            table.add_row(f"  {heading}", *cells)
    console.print(table)


def report_pipeline(pipeline: Pipeline) -> None:
    backend, settings = pipeline.network.backend, pipeline.settings
    report_device(pipeline.network.description, backend.warning, backend.fallback)
    if settings.weights:
        error_console.print(
            f"Model: {pipeline.network.descriptor.describe(settings.network_range)}"
        )


def report_device(description: str, *warnings: str | None) -> None:
    error_console.print(f"Device: {description}")
    warn(filter(None, warnings))


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        error_console.print(f"warning: {note}")
