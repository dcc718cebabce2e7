import pytest


@pytest.fixture
def enhance(run, tmp_path):
    """Returns what the command has printed, and the new bag's messages."""
    from support import bags  # not above: a robot lacks its libraries

    def enhance(events, *options, status=0):
        path = bags.write_ros2(tmp_path / f"in{len(list(tmp_path.iterdir()))}", events)
        printed = run("bag", path, "-o", "out", "--force", *options, status=status)
        return printed.err + printed.out, None if status else bags.read(tmp_path / "out")

    return enhance
