"""`spfnet train`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress

from spfnet_ros.cli.options import with_settings
from spfnet_ros.cli.output import console, report_device
from spfnet_ros.network.device import choose_device
from spfnet_ros.settings import Settings
from spfnet_ros.training.config import TrainingConfig, read_config
from spfnet_ros.training.loop import Trainer


@with_settings("device")
def train(
    given: dict[str, str],
    data: Annotated[Path, typer.Argument(help="A folder with rgb/ and 16-bit millimetre depth/.")],
    out: Annotated[Path, typer.Option(help="Folder for the weights. A run found there resumes.")],
    config: Annotated[Path | None, typer.Option(help="A recipe like config/train.yaml.")] = None,
) -> None:
    """Train weights on registered colour and depth."""
    recipe = read_config(config) if config else TrainingConfig()
    choice = choose_device(Settings(**given).device)
    report_device(choice)
    trainer = Trainer(data, out, recipe, choice.device)
    console.print(f"Training from step {trainer.progress.step}")
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as bar:
        task = bar.add_task("training", total=recipe.steps, completed=trainer.progress.step)
        for scores in trainer.run():
            bar.advance(task)
            if scores:
                console.print(
                    f"step {trainer.progress.step}, {trainer.progress.seconds / 60:.1f} min: "
                    f"relative MAE {scores.mae:.3f} and RMSE {scores.rmse:.3f} in validation"
                )
    console.print(f"Best weights: {trainer.weights_path}")
