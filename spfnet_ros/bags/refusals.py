"""Count the frames of a bag that could not be used, or not in full."""

from collections import Counter
from pathlib import Path

from spfnet_ros.errors import InputError, SpfnetError, without_figures

_MOST_CAUSES = 5


class Refusals:
    """Frames that could not be used, counted by cause."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def __len__(self) -> int:
        return self._counts.total()

    def add(self, error: SpfnetError) -> None:
        kind = without_figures(str(error))
        self._counts[kind] += 1
        self._examples.setdefault(kind, str(error))

    def lines(self, fate: str = "refused") -> list[str]:
        causes = self._counts.most_common(_MOST_CAUSES)
        return [f"{count} frame(s) {fate}: {self._examples[kind]}" for kind, count in causes]

    def as_error(self, bag: Path) -> InputError:
        lines = [f"no frame of {bag} can be used:", *self.lines()]
        return InputError("\n- ".join(lines))
