"""The terminal. Markup is off, so that brackets in a user's file name stay text."""

import json

from rich.console import Console
from rich.table import Table

from spfnet_ros.evaluation.metrics import Scores
from spfnet_ros.network.device import DeviceChoice

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
error_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_scores(title: str, scores: dict[str, Scores]) -> None:
    table = Table("method", title=title)
    for heading in ("RMSE cm", "MAE cm", "flying", "coverage"):
        table.add_column(heading, justify="right")
    for method, row in scores.items():
        table.add_row(
            method, f"{row.rmse:.2f}", f"{row.mae:.2f}", f"{row.flying:.2%}", f"{row.coverage:.1%}"
        )
    console.print(table)


def scores_as_json(scores: dict[str, Scores], **facts: object) -> str:
    """The model's scores stand at the top level, and every method's under `methods`."""
    methods = {method: row._asdict() for method, row in scores.items()}
    return json.dumps(methods["model"] | facts | {"methods": methods}, indent=2)


def report_device(choice: DeviceChoice) -> None:
    error_console.print(f"Device: {choice.description}")
    if choice.warning:
        error_console.print(f"warning: {choice.warning}")
