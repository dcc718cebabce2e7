import pytest

from spfnet_ros import Pipeline, Settings


@pytest.fixture(scope="session")
def pipeline(torch_pipeline):
    return torch_pipeline


@pytest.fixture(scope="session", params=[True, False], ids=["compiled", "torch"])
def each_path(request):
    return Pipeline(Settings(engine="torch", compiled_kernels=request.param))
