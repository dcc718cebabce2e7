"""Pydantic's findings as one line for the user."""

from pydantic import ValidationError


def describe(error: ValidationError) -> str:
    lines = []
    for fault in error.errors():
        name = ".".join(str(part) for part in fault["loc"])
        reason = fault["msg"].removeprefix("Value error, ")
        if name and fault["type"] not in ("missing", "extra_forbidden"):
            reason += f" (got {fault['input']!r})"
        lines.append(f"{name}: {reason}" if name else reason)
    return "; ".join(lines)
