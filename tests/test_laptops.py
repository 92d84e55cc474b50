"""What other systems do differently, acted out on this one."""

import io
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import run
from so3uformer import atomic
from so3uformer.datasets import cache
from so3uformer.ops import backend
from so3uformer.progress import progress_bar


@pytest.mark.parametrize(
    ("computer", "words"),
    [
        (((3, 12), "Linux", "x86_64", ""), "Python 3.12"),
        (((3, 15), "Darwin", "x86_64", "15.1"), "Intel"),
        (((3, 14), "Darwin", "arm64", "13.6"), "macOS 14"),
        (((3, 14), "Windows", "ARM64", ""), "x64"),
    ],
)
def test_an_unsupported_computer_is_told_why(computer, words):
    assert words in run.obstacle(*computer)
    assert not run.obstacle((3, 15), "Darwin", "arm64", "26.0") + run.obstacle(
        (3, 14), "Windows", "AMD64", ""
    )


def test_a_file_that_a_scanner_holds_is_replaced_once_it_lets_go(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "in use")] * 2, Path.replace

    def held(new, old):
        if refusals:
            raise refusals.pop()
        return replace(new, old)

    monkeypatch.setattr(atomic, "_PAUSES", (0, 0))
    monkeypatch.setattr(Path, "replace", held)
    atomic.write_whole(tmp_path / "a", b"first")
    refusals += [PermissionError(13, "in use")] * 3
    with pytest.raises(PermissionError):
        atomic.write_whole(tmp_path / "a", b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_with_no_change_time_the_cache_still_sees_an_edit_that_keeps_size_and_date(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_HAS_CHANGE_TIME", False)
    for content in b"abcd", b"abce":
        (source := tmp_path / "mask").write_bytes(content)
        os.utime(source, ns=(0, 0))
        found = cache.cached_nodes([source], "", 1, lambda: np.fromfile(source, np.uint8)[None])
        assert found.tobytes() == content


def test_a_gpu_with_no_c_compiler_takes_the_plain_path_and_says_so_once(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(backend, "_TRITON_OBSTACLE", backend.triton_obstacle())
    on_gpu = SimpleNamespace(is_cuda=True, dtype=torch.float32)
    assert not backend.has_kernel(on_gpu) and not backend.has_kernel(on_gpu)
    assert capsys.readouterr().err.count("plain PyTorch") == 1


def test_a_progress_bar_does_not_flood_a_log(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with progress_bar(total=3) as bar:
        assert bar.mininterval >= 60
