"""`spfnet export`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from spfnet_ros.cli.options import Force, Given, with_settings
from spfnet_ros.cli.output import console
from spfnet_ros.errors import SpfnetError
from spfnet_ros.formats.output_files import check_output, write_whole
from spfnet_ros.network.export import export_whole
from spfnet_ros.network.registry import exportable, load_model
from spfnet_ros.network.weights import find_weights

_SCALE_HELP = "The output's focal length over the depth camera's. The file serves this one alone."
_ZONES_HELP = "For a sensor whose pixels each cover 1° or more, such as an 8x8 one."


@with_settings("weights")
def export(
    given: Given,
    out: Annotated[Path, typer.Option("--out", "-o", help="The file.")] = Path("spfnet_d.onnx"),
    scale: Annotated[float, typer.Option(min=1, max=32, help=_SCALE_HELP)] = 4,
    zones: Annotated[bool, typer.Option("--zones", help=_ZONES_HELP)] = False,
    force: Force = False,
) -> None:
    """Write the network as ONNX for images of any size, checked against torch.

    It is for other programs: the node exports what its engine needs by itself.
    """
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise SpfnetError("exporting needs: pip install onnx onnxruntime")
    from spfnet_ros.evaluation.export_check import check_export

    check_output(out, (".onnx",), force)
    network = exportable(load_model(find_weights(str(given.get("weights", "")))))
    model = export_whole(network, (scale, scale), zones)
    gap = check_export(model, network, scale, zones)
    write_whole(out, model)
    console.print(f"Wrote {out}, for scale {scale:g}. Its depth is within {gap:.1e} of torch's")
    console.print("It is the network alone: without the filter, its depth is not safe to map")
