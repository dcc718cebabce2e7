"""From the names in the authors' checkpoints to ours. Each rule is applied in turn."""

import re
from collections.abc import Iterator

Rules = list[tuple[str, str]]

_THEIR_PRIORS = {"normal": "ns", "semantic": "seg", "rgb": "rgb"}
_WRAPPERS: Rules = [(r"^(module\.)?(srn\.)?", "")]  # as torch's data parallel and DORNet's add them
_BLOCKS: Rules = [(r"body\.3\.conv_du", "gate"), (r"downModule\.", "")]


def _spfnet_rules() -> Iterator[tuple[str, str]]:
    for (prior, theirs), letter, enhance, entry, mutual, merge in zip(
        _THEIR_PRIORS.items(), "nsr", (1, 2, 3), (4, 3, 2), (2, 3, 1), (12, 21, 11), strict=True
    ):
        yield f"^conv_{theirs}1", f"stems.{prior}.0"
        yield f"^conv_{theirs}2", f"branch.prior_exits.{prior}.0"
        yield f"^{theirs}_rb5", f"branch.prior_exits.{prior}.1"
        for stage in range(3):
            yield f"^{theirs}_rb{stage + 2}", f"branch.prior_groups.{stage}.{prior}"
        yield f"{theirs}_down", f"reduce.{prior}"
        yield f"{theirs}_up", f"enlarge.{prior}"
        yield rf"^(bridge.)\.{letter}1", rf"\1.refine.{prior}"
        yield f"cc{enhance}", f"enhance.{prior}"
        yield rf"d_g\.c{entry}", f"d_g.entries.{prior}"
        yield rf"d_g\.w{mutual}", f"d_g.filters.{prior}"
        yield rf"d_g\.conv{merge}", f"d_g.merges.{prior}"
    for side, letter, taps, refine in (
        ("depth", "d", "depth_kernel", "inputs_conv"),
        ("prior", "g", "guide_kernel", "guide_conv"),
    ):
        layers = {f"{letter}1": "entry", f"{letter}2": "mix", f"{letter}3": "exit"}
        for theirs, ours in (layers | {taps: "taps", refine: "refine"}).items():
            yield rf"(filters\.\w+)\.{theirs}", rf"\1.{side}.{ours}"
    yield "aff_scale_const", "divisor"
    for theirs, ours in {
        "d1": "project",
        "gamma1": "normal_gamma",
        "gamma2": "semantic_gamma",
        "d_g.c1": "embedding.project",
        "d_g.conv22": "embedding.fuse",
        "d_g.conv31": "embedding.exit",
        "d_g": "embedding",
        "rd": "aggregate",
        "c2": "widen",
    }.items():
        yield rf"^(bridge.)\.{theirs}", rf"\1.{ours}"
    lists = {"bridge": "stages", "dp_rg": "groups", "up": "enlarge", "f": "fuse"}
    yield from _counted_from_one({theirs: f"branch.{ours}" for theirs, ours in lists.items()}, 4)
    yield "^conv_dp1", "branch.stem.0"
    yield "^tail", "branch.tail"
    yield "^last_conv.0", "branch.head_hidden.0"
    yield "^last_conv.2", "branch.head"


def _counted_from_one(lists: dict[str, str], count: int) -> Rules:
    return [
        (rf"^{theirs}{number + 1}\b", f"{ours}.{number}")
        for theirs, ours in lists.items()
        for number in range(count)
    ]


SPFNET: Rules = [*_WRAPPERS, *_BLOCKS, *_spfnet_rules()]
DORNET: Rules = [
    *_WRAPPERS,
    *_BLOCKS,
    (r"^(Dab|CLLoss)\..*", ""),  # only training uses these
    ("^Enc.E_pre", "local_degradation"),
    ("^Enc.E", "overall_degradation"),
    ("backbone", "body"),
    ("^R.head_rgb.0", "color_stem"),
    ("^R.head.0", "depth_stem"),
    ("^R.c_d5", "fuse"),
    ("^R.tail.0", "head"),
    *_counted_from_one({"R.dgm": "transfers", "R.c_d": "groups", "R.c_r": "color_steps"}, 5),
    ("DA_rgb.rcab1", "attend"),
    ("DA_rgb.dcnrgb.conv_offset_mask", "sampling"),
    ("DA_rgb.dcnrgb.c1", "channel_gains"),
    ("DA_rgb.dcnrgb.weight", "kernel"),
    ("DA_rgb.dcnrgb.c2", "mix"),
    ("DA_rgb.conv", "aligned"),
    ("fb.conv1", "gate"),
    ("fb.conv2", "narrow"),
    ("fb.conv3", "widen"),
    ("fb.conv", "fuse"),
]


def our_name(name: str, rules: Rules) -> str:
    """Empty for a tensor that inference does not use."""
    for pattern, replacement in rules:
        name = re.sub(pattern, replacement, name)
    return name
