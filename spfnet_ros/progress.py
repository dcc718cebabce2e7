"""How long loops report their progress, without knowing of the terminal."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Track(Protocol):
    def __call__(self, items: Iterable[Item], activity: str, total: int) -> Iterable[Item]: ...


def untracked(items: Iterable[Item], activity: str, total: int) -> Iterable[Item]:
    return items
