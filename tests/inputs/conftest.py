import shutil

import numpy as np
import pytest
from PIL import Image

import so3uformer as so3


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SO3UFORMER_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def picture():
    """64×128 uint8 whose colour is the direction, so that any flip or shift changes it."""
    return np.rint(127.5 + 127 * so3.pixel_directions(64)).astype(np.uint8)


@pytest.fixture(scope="session")
def ids():
    """Ids 0 to 3: 2 for the southern half, plus 1 where y > 0."""
    _, y, z = np.moveaxis(so3.pixel_directions(64), -1, 0)
    return (2 * (z < 0) + (y > 0)).astype(np.uint8)


@pytest.fixture
def folder(tmp_path, picture, ids):
    root = tmp_path / "my data é 全景"
    for kind, content in ("images", picture), ("masks", ids):
        (root / kind).mkdir(parents=True)
        for name in "ab":
            Image.fromarray(content).save(root / kind / f"{name}.png")
    (root / "classes.txt").write_text("sky\ntree\nroad\nside walk\n")
    return root


@pytest.fixture(scope="session")
def _stanford(tmp_path_factory):
    return so3.write_stanford2d3d(tmp_path_factory.mktemp("stanford"), height=64)


@pytest.fixture
def stanford(_stanford, tmp_path):
    return shutil.copytree(_stanford, tmp_path / "stanford")


@pytest.fixture
def fails(capsys):
    """Run the command line, expect one line of error, and return it."""
    from so3uformer.cli import main

    def run(*words, status=1):
        assert main([str(word) for word in words]) == status
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run


@pytest.fixture(autouse=True, scope="session")
def _pillow_writes_heic():
    from pillow_heif import register_heif_opener

    register_heif_opener()
