import pytest

from spfnet_ros import Pipeline, Settings


@pytest.fixture(scope="session", params=[True, False], ids=["compiled", "torch"])
def each_path(request):
    return Pipeline(
        Settings(engine="auto" if request.param else "torch", compiled_kernels=request.param)
    )
