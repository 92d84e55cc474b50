import pytest
import torch


def pytest_collection_modifyitems(items):
    if not torch.cuda.is_available():
        for item in items:
            if item.get_closest_marker("cuda"):
                item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU"))


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keeps decoded test datasets, and notebooks' signatures, out of the user's own folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SO3UFORMER_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("JUPYTER_DATA_DIR", str(tmp_path_factory.mktemp("jupyter")))
        yield
