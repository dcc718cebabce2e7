import sys

from support import ROOT

sys.path.append(str(ROOT / "scripts"))  # as Python does for a script that it runs

from bag_captures import write_capture

__all__ = ["write_capture"]
