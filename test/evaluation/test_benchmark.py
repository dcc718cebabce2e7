"""`spfnet bench` reports what it says. How fast is no test's business."""

import json

import pytest


def test_every_figure_is_there_and_the_stages_add_up(run, tmp_path):
    output = run(
        "bench", "--size", "192x128", "--size", "96x64", "--frames", 1, "--engine", "torch"
    )
    found = json.loads((tmp_path / "spfnet_bench.json").read_text())
    cases = found["cases"]
    assert [(case["size"], case["depth_size"]) for case in cases] == [
        ([96, 64], [24, 16]),
        ([96, 64], [640, 576]),
        ([192, 128], [48, 32]),
        ([192, 128], [640, 576]),
    ]
    for case in cases:
        medians = {stage: times["median"] for stage, times in case["stages_ms"].items()}
        assert medians.pop("whole") == pytest.approx(sum(medians.values()))
        assert {"decode", "message"} < medians.keys()
        assert case["matrix_product_ms"] > 0
        assert case["peak_memory_mb"] > 100
    assert cases[2]["gflop"] == pytest.approx(4 * cases[0]["gflop"])
    assert cases[0]["gflop"] == pytest.approx(4.7 / 50, rel=0.02)
    live = found["live"]
    assert 0 < live["outside_pipeline_ms"] < live["publish_to_receive_ms"]["median"]
    assert live["decode_and_publish_ms"] > 0
    assert 0 < live["output_age_ms"]["median"] <= live["output_age_ms"]["p99"]
    assert 0 < live["large_images_received"] <= 1
    assert min(live[f"{name}_ms"] for name in ("fill_message", "explain_silence", "exit")) > 0
    assert found["machine"]["engine"] in output.out


@pytest.mark.parametrize(("option", "value"), [("--size", "640"), ("--depth", "raw"), ("-o", "a")])
def test_bad_options_are_refused(run, option, value):
    assert value in run("bench", option, value, status=1).err
