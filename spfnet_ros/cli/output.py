"""The terminal. Markup is off, so that brackets in a user's file name stay text."""

import json
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Table

from spfnet_ros.evaluation.metrics import Scores
from spfnet_ros.evaluation.scoring import Report
from spfnet_ros.network.device import DeviceChoice

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
error_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_Item = TypeVar("_Item")
_ROWS = {  # a field of Scores: its heading and format
    "rmse": ("RMSE, cm", ".2f"),
    "mae": ("MAE, cm", ".2f"),
    "mse": ("MSE, cm²", ".1f"),
    "rel": ("REL", ".4f"),
    "delta1": ("delta 1", ".2%"),
    "delta2": ("delta 2", ".2%"),
    "delta3": ("delta 3", ".2%"),
    "flying": ("flying", ".2%"),
    "coverage": ("coverage", ".1%"),
}


def track(items: Sequence[_Item], description: str) -> Iterable[_Item]:
    hidden = not error_console.is_terminal
    return progress.track(items, description, console=error_console, transient=True, disable=hidden)


def print_scores(title: str, scores: dict[str, Scores]) -> None:
    table = Table("method", title=title)
    shown = {name: _ROWS[name] for name in ("rmse", "mae", "flying", "coverage")}
    for heading, _ in shown.values():
        table.add_column(heading, justify="right")
    for method, row in scores.items():
        table.add_row(method, *(format(getattr(row, name), shown[name][1]) for name in shown))
    console.print(table)


def print_report(title: str, report: Report) -> None:
    """Methods are columns, so that all measures fit a terminal of 80."""
    table = Table("", title=title, box=box.SIMPLE_HEAD)
    for method in report.methods:
        table.add_column(method, justify="right")
    sections = {"Each on its own pixels": report.methods}
    if (shared := report.methods | report.on_model_pixels) != report.methods:
        sections["On the model's pixels"] = shared
    for section, scores in sections.items():
        table.add_row(section, style="bold")
        for name, (heading, style) in _ROWS.items():
            values = (format(getattr(row, name), style) for row in scores.values())
            table.add_row(f"  {heading}", *values)
    console.print(table)


def scores_as_json(scores: dict[str, Scores], **facts: object) -> str:
    """The model's scores stand at the top level, and every method's under `methods`."""
    methods = _as_dicts(scores)
    return json.dumps(methods["model"] | {"methods": methods} | facts, indent=2)


def report_as_json(report: Report, **facts: object) -> str:
    shared = _as_dicts(report.on_model_pixels)
    return scores_as_json(report.methods, on_model_pixels=shared, **facts)


def _as_dicts(scores: dict[str, Scores]) -> dict[str, dict[str, object]]:
    return {method: row._asdict() for method, row in scores.items()}


def report_device(choice: DeviceChoice) -> None:
    error_console.print(f"Device: {choice.description}")
    if choice.warning:
        error_console.print(f"warning: {choice.warning}")
