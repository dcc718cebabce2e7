import runpy

from support import ROOT

write_capture = runpy.run_path(str(ROOT / "scripts" / "bag_captures.py"))["write_capture"]
