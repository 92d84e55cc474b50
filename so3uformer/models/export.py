"""A model as an ONNX file, which runs with no Python."""

import copy
import json
import logging
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ..atomic import write_whole
from ..geometry import node_count
from .base import Model, as_model

if TYPE_CHECKING:
    import onnx


class _Answer(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        labels, logits, up = self.model.answer(x)
        return (logits, *([] if labels is logits else [labels]), *([] if up is None else [up]))


def export_onnx(model: nn.Module, path: str | os.PathLike[str]) -> Path:
    """Write `model.predict` as one ONNX file, in float32, for any batch size. It needs the `onnx` extra.

    Its input "x" is (batch, nodes, channels) as `predict` takes it, so colours are in [0, 1]. Its outputs are
    "logits", then "labels" if the task has any, and "up" if the model infers it. The config is in its
    metadata.
    """
    network = as_model(model)
    if not network.stands_alone:
        raise ValueError(
            f"{network.config.name} needs a download and steps outside torch, so it cannot be exported"
        )
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise OSError("export_onnx needs an extra: pip install 'so3uformer[onnx]'")
    network = copy.deepcopy(network).to("cpu", torch.float32).eval().requires_grad_(False)
    example = torch.full((2, node_count(network.config.rank), network.in_channels), 0.5)
    labels, logits, up = network.answer(example)
    names = ["logits", *["labels"] * (labels is not logits), *["up"] * (up is not None)]
    graph = to_onnx(_Answer(network), {"x": example}, names, [{0: "batch"}])
    graph.metadata_props.add(
        key="so3uformer", value=json.dumps({"kind": network.kind, **json.loads(network.config.to_json())})
    )
    write_whole(path := Path(path).expanduser(), graph.SerializeToString())
    return path


def to_onnx(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    free_axes: list[dict[int, str] | None] | None = None,
) -> "onnx.ModelProto":
    """The graph of `module` in eval mode, from an example of each input. `free_axes` may have any length."""
    import onnx

    with _quiet_exporter():
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=free_axes,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which name this machine's folders
    onnx.checker.check_model(graph := program.model_proto)
    return graph


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It would warn of torch's own deprecations, and once for each table that two layers share."""
    levels = {one: one.level for one in map(logging.getLogger, ("torch.onnx", "onnxscript", "onnx_ir"))}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
