"""Notice that stored tensors have changed, and open torch's own files without running code."""

import hashlib
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor


def checksum(content: object) -> str:
    """Of tensors and plain values, in any nesting of mappings and lists, whatever device they are on."""
    digest = hashlib.sha256()
    for part in _parts(content):
        digest.update(part)
    return digest.hexdigest()[:32]


def _parts(content: object) -> Iterator[bytes | memoryview]:
    if isinstance(content, Tensor):
        yield f"{content.dtype} {tuple(content.shape)}".encode()
        yield content.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data
    elif isinstance(content, Mapping):
        for key in sorted(content, key=str):
            yield from _parts([key, content[key]])
    elif isinstance(content, list | tuple):
        for item in content:
            yield from _parts(item)
    else:
        yield f"{content!a},".encode()


def read_torch_file(path: Path) -> object:
    """What `torch.save` wrote, on the CPU. Its zip archive has checksums, which `torch.load` passes over."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    if member.CRC:  # torch can be told to write none
                        archive.read(member)
        return torch.load(path, map_location="cpu", weights_only=True)
    except (
        pickle.UnpicklingError,
        zipfile.BadZipFile,
        RuntimeError,
        EOFError,
        LookupError,
        OSError,
        ValueError,
    ) as error:
        raise ValueError("it is empty, damaged, or holds more than plain tensors.") from error
