"""`spfnet train`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress

from spfnet_ros.cli.options import DATA_HELP, Given, with_settings
from spfnet_ros.cli.output import console, report_device, track
from spfnet_ros.network.weights import find_weights, load_weights
from spfnet_ros.runtime.device import choose_device
from spfnet_ros.settings import Settings
from spfnet_ros.training.config import read_config
from spfnet_ros.training.data import Folders
from spfnet_ros.training.loop import Trainer
from spfnet_ros.training.processes import join_processes

_NO_DATA_HELP = "A recipe of generated scenes alone needs none."
_PHOTOS_HELP = "Folder of images that texture the generated scenes, in place of the data's colour."
_CACHE_HELP = "Folder for the teachers' features, which runs may share."


@with_settings("device")
def train(
    given: Given,
    out: Annotated[Path, typer.Option(help="Folder for the weights. A run found there resumes.")],
    data: Annotated[Path | None, typer.Argument(help=f"{DATA_HELP} {_NO_DATA_HELP}")] = None,
    config: Annotated[Path | None, typer.Option(help="A recipe like config/train.yaml.")] = None,
    photos: Annotated[Path | None, typer.Option(help=_PHOTOS_HELP)] = None,
    finetune: Annotated[
        bool, typer.Option("--finetune", help="Start from the weights in the package.")
    ] = False,
    weights: Annotated[str, typer.Option(help="Start from this weight file, or bicubic.")] = "",
    steps: Annotated[int | None, typer.Option(min=1, help="Overrides the recipe's.")] = None,
    teacher_cache: Annotated[
        Path | None, typer.Option(help=_CACHE_HELP, show_default="OUT/teachers")
    ] = None,
) -> None:
    """Train or fine-tune weights on registered colour and depth."""
    start = load_weights(find_weights(weights)) if weights or finetune else None
    recipe = read_config(config, start[0].architecture if start else None)
    recipe = recipe.model_copy(update={"steps": steps or recipe.steps})
    choice = choose_device(Settings(**given).device)
    with join_processes(choice.device) as process:
        folders = Folders(data, out, teacher_cache or out / "teachers", photos)
        begin = partial(Trainer, folders, recipe, process, start, starts_from_shipped=not weights)
        if process.leads:
            report_device(choice.description, choice.warning)
            trainer = begin(track)
            _run_and_report(trainer, recipe.steps, is_fine_tuning=start is not None)
        else:
            for _ in begin().run():
                pass


def _run_and_report(trainer: Trainer, steps: int, *, is_fine_tuning: bool) -> None:
    precision = str(trainer.dtype).removeprefix("torch.")
    console.print(f"Training in {precision} from step {trainer.step} of {steps}")
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, refresh_per_second=1) as bar:
        task = bar.add_task("training", total=steps, completed=trainer.step)
        for record in trainer.run():
            bar.update(task, completed=trainer.step)
            if record:
                minutes = record.seconds / 60
                console.print(f"step {record.step}, {minutes:.1f} min: {record.validation}")
    first, best = trainer.history[0].validation, trainer.best()
    console.print(f"Best weights, of step {best.step}: {trainer.weights_path}")
    console.print(f"Curves and sample pictures are beside them, in {trainer.weights_path.parent}")
    if is_fine_tuning and best.validation.loss >= first.loss:
        console.print("They validate no better than the weights that they started from: keep those")
