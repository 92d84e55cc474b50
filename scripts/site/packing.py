"""Graphs as small files. Each is gzipped here, since a static host may not do it."""

import gzip
import hashlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SHARED = "shared"
_LARGE = 4096  # bytes


def write_packed(path: Path, data: bytes) -> dict[str, str | int]:
    """Not as *.gz, which some hosts would unpack on the way. Returns what a page needs to fetch it."""
    packed = gzip.compress(data, 6, mtime=0)
    path = path.with_name(f"{path.name}.{hashlib.sha256(packed).hexdigest()[:8]}.bin")  # no stale caches
    path.write_bytes(packed)
    return {"file": path.name, "size": len(packed)}


def write_graphs(folder: Path, graphs: Mapping[str, onnx.ModelProto]) -> dict[str, dict[str, str | int]]:
    """Tensors that several graphs hold go into one more file, `SHARED`."""
    for model in graphs.values():
        _halve(model.graph)
        _hasten_gelu(model.graph)
    tensors = [
        one for model in graphs.values() for one in model.graph.initializer if len(one.raw_data) > _LARGE
    ]
    uses, offsets, shared = Counter(one.raw_data for one in tensors), {}, bytearray()
    for tensor in tensors:
        if uses[data := tensor.raw_data] > 1:
            if data not in offsets:
                offsets[data] = len(shared)
                shared += data + bytes(-len(data) % 64)
            onnx.external_data_helper.set_external_data(tensor, SHARED, offsets[data], len(data))
            tensor.ClearField("raw_data")
    files = {name: model.SerializeToString() for name, model in graphs.items()} | {SHARED: bytes(shared)}
    return {name: write_packed(folder / name, data) for name, data in files.items()}


def _halve(graph: onnx.GraphProto) -> None:
    """Large tensors are stored in float16, as the bundled weights are, and are widened on loading."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.raw_data) > _LARGE:
            name, values = tensor.name, numpy_helper.to_array(tensor)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    del graph.value_info[:]


def _hasten_gelu(graph: onnx.GraphProto) -> None:
    """WebAssembly computes tanh several times as fast as erf, and the two forms differ by under 0.001."""
    for node in graph.node:
        if node.op_type == "Gelu":
            del node.attribute[:]
            node.attribute.append(helper.make_attribute("approximate", "tanh"))
