import pytest


@pytest.fixture(scope="session")
def pipeline(torch_pipeline):
    return torch_pipeline
