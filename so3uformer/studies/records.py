"""A finished run and its scores, as plain data for a results file."""

import json
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from ..datasets.base import SphereDataset
from ..jsonfiles import read_json, write_json
from ..models.base import Model, as_model
from ..training.config import TrainConfig
from ..training.devices import Team, choose_device
from ..training.evaluation import evaluate
from ..training.folder import check_same
from ..training.run import Run
from .stored import FORMAT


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


class ResultsFile:
    """The `runs` of one `setup`, to which several processes may add. Its `key` fields tell runs apart."""

    def __init__(
        self,
        path: Path,
        setup: dict[str, Any],
        key: tuple[str, ...],
        order: Callable[[Any], Any],
        config: TrainConfig,
    ) -> None:
        self.path, self._setup, self._key, self._order = path, setup, key, order
        self._team = Team.join(choose_device(config.device))
        self.content: dict[str, Any] = self._team.from_leader(self._read() if self._team.leads else None)

    def has(self, *key: object) -> bool:
        return key in map(self._key_of, self.content["runs"])

    def add(self, entry: dict[str, Any]) -> None:
        if self._team.leads:
            with FileLock(self.path.with_name(".lock")):
                # An earlier release's setup lacks the newer settings.
                self.content = self._read() | {"setup": self._setup}
                runs = {self._key_of(run): run for run in [*self.content["runs"], entry]}
                self.content["runs"] = [runs[key] for key in sorted(runs, key=self._order)]
                write_json(self.path, self.content)
        self.content = self._team.from_leader(self.content)

    def _key_of(self, run: dict[str, Any]) -> tuple[Any, ...]:
        return tuple(run[name] for name in self._key)

    def _read(self) -> dict[str, Any]:
        if not self.path.exists():
            return {"format": FORMAT, "setup": self._setup, "runs": []}
        stored = read_json(self.path)
        check_same(self.path, stored, {"format": FORMAT})
        check_same(self.path, stored.get("setup"), self._setup)
        return stored
