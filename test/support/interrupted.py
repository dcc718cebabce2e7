"""The `spfnet` command, with a Ctrl-C at every message that it writes to a bag."""

import signal

from spfnet_ros.bags.writer import BagWriter
from spfnet_ros.cli.main import main


def interrupted_main():
    BagWriter.write = lambda *_: signal.raise_signal(signal.SIGINT)
    main()
