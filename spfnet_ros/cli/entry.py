"""The entry point of `spfnet`. A robot that runs only the node lacks the commands' libraries."""

import sys

from spfnet_ros.cli.needs import NEEDS, require_modules
from spfnet_ros.cli.version import version_line


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(version_line())
        return
    require_modules(*NEEDS.get(" ".join(sys.argv[1:2]), ()))
    try:
        from spfnet_ros.cli.main import main as run_command

        run_command()
    except ModuleNotFoundError as error:  # some commands import their libraries late
        sys.exit(
            f"error: this command needs the Python module {error.name}, which the node does not. "
            f"Install the tools: {sys.executable} -m pip install -r src/spfnet_ros/requirements.txt"
        )
