"""A finished run and its scores, as plain data for a results file."""

import json
import platform
from typing import Any

import torch

from ..datasets.base import SphereDataset
from ..models.base import Model, as_model
from ..training.devices import Team
from ..training.evaluation import evaluate
from ..training.run import Run


def describe_run(run: Run) -> dict[str, Any]:
    """The model, recipe, hardware, time and history of a run."""
    model = as_model(run.model)
    device = model.device
    cpu = f"{platform.machine()} CPU, {torch.get_num_threads()} threads"
    return {
        "model": json.loads(model.config.to_json()),
        "parameters": sum(p.numel() for p in model.parameters()),
        "recipe": run.config.recipe() | {"steps": run.steps, "precision": run.config.precision},
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu,
        "processes": Team.current().size,
        "torch": str(torch.__version__),
        "seconds": round(run.history[-1]["seconds"], 1),
        "history": [
            {name: value if name == "step" else float(f"{value:.4g}") for name, value in record.items()}
            for record in run.history
        ],
    }


def score_fully(model: Model, dataset: SphereDataset, rotations: int, **options: Any) -> dict[str, Any]:
    """The paper's stress test under "resampled" and, for rooms, the same rotations ray-cast "afresh"."""
    scores = {"resampled": evaluate(model, dataset, rotations, **options).to_dict()}
    if dataset.drawer():
        scores["afresh"] = evaluate(model, dataset, rotations, afresh=True, **options).to_dict()
    return scores
