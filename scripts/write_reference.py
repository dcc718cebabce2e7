"""Write the parameters page and config/spfnet.yaml from the settings. A test keeps them current."""

import json
import textwrap
from pathlib import Path

from spfnet_ros.settings import NodeSettings, Settings, allowed_values, as_text, help_text

ROOT = Path(__file__).resolve().parent.parent
INTRODUCTION = """\
# Parameters

<!-- Written by scripts/write_reference.py from spfnet_ros/settings.py. -->

Set parameters as launch arguments (`max_range:=5`), with `--ros-args -p`, or in a copy of
[config/spfnet.yaml](../../config/spfnet.yaml) (`params_file:=FILE`). An invalid value or a misspelt
name stops the node at start-up. However, `ros2 launch` silently ignores a misspelt argument.

At run time, `ros2 param set /spfnet max_range 5` applies from the next frame. The parameters from
`weights` to `threads` can change only while the node is [unconfigured](node.md#lifecycle).
"""
POSE_NOTE = """
ROS rejects a list that mixes integers and floats, so write `depth_to_color` with decimal points
throughout, or as a string: `"-0.032 0 0 0 0 0 1"`. [Calibration](node.md#calibration) explains
`registered`, `rectified` and `depth_to_color`.
"""


def _table(names: list[str]) -> str:
    rows = ["| Name | Default | Allowed | Meaning |", "|---|---|---|---|"]
    for name in names:
        field = NodeSettings.model_fields[name]
        default = f"`{text}`" if (text := as_text(field.default)) else "empty"
        rows.append(f"| `{name}` | {default} | {allowed_values(name)} | {field.description} |")
    return "\n".join(rows) + "\n"


def _parameters_page() -> str:
    node_only = [name for name in NodeSettings.model_fields if name not in Settings.model_fields]
    return (
        f"{INTRODUCTION}\n## Pipeline\n\nThese are also the fields of `Settings` in Python.\n\n"
        f"{_table(list(Settings.model_fields))}\n## Node\n\n{_table(node_only)}{POSE_NOTE}"
    )


def _parameters_file() -> str:
    lines = ["# Every parameter at its default. Copy this, and launch with params_file:=COPY."]
    lines += ["/**:", "  ros__parameters:"]
    for name, field in NodeSettings.model_fields.items():
        lines += [f"    # {line}" for line in textwrap.wrap(help_text(name), 94)]
        lines.append(f"    {name}: {json.dumps('' if field.default == () else field.default)}")
    return "\n".join(lines) + "\n"


def reference_files() -> dict[Path, str]:
    return {
        ROOT / "docs" / "reference" / "parameters.md": _parameters_page(),
        ROOT / "config" / "spfnet.yaml": _parameters_file(),
    }


if __name__ == "__main__":
    for path, content in reference_files().items():
        path.write_text(content)
