"""The training loop that `so3.train` and `so3uformer train` share."""

import copy
import json
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from tqdm.auto import tqdm

from ..datasets.base import SphereDataset
from .batches import batches, fit_dataset
from .config import TrainConfig, configure
from .devices import Team, choose_device
from .evaluation import evaluate
from .folder import RunFolder
from .run import Run
from .step import TERMS, TrainingStep


class DivergedError(FloatingPointError, ValueError):
    """The loss or its gradient is not finite."""


def train(
    model: Any,
    dataset: SphereDataset,
    *,
    preset: str | TrainConfig = "fast",
    out: str | os.PathLike[str] | None = None,
    validation: SphereDataset | None = None,
    callback: Callable[[Run], object] | None = None,
    **settings: Any,
) -> Run:
    """Train `model` in place on Eq. 20, and return the `Run`, with its `.model` and `.history`.

    Args:
        model: From `build` or `load`. Only parameters that require a gradient are trained.
        dataset: It is resampled to the model's rank, and must have the model's classes.
        preset: The recipe, "fast" or "paper".
        out: A folder for checkpoints, weights and metrics. The same call again resumes the run.
        validation: Scored ten times in a run; it chooses `run.best`.
        callback: Called with the live `Run` after each record of the history.
        settings: Any field of `TrainConfig`, such as `steps`, `batch_size` or `learning_rate`.

    An interrupt ends the run early and still returns it. Under `torchrun` the processes share each batch.
    """
    config = configure(preset, **settings)
    if not hasattr(model, "run"):
        raise ValueError(f"expected a model from so3.build or so3.load, not {type(model).__name__}")
    device = choose_device(config.device)
    team = Team.join(device)
    if config.batch_size < team.size * config.accumulate:
        raise ValueError(
            f"a batch of {config.batch_size} cannot be split among {team.size} processes "
            f"of {config.accumulate} accumulated parts each"
        )
    dataset = fit_dataset(dataset, model.config)
    validation = None if validation is None else fit_dataset(validation, model.config)
    run = Run(model, config, config.total_steps(len(dataset)), None if out is None else Path(out))
    # A fingerprint reads every file, so a bad one is named before the first step.
    identity = {
        "dataset": dataset.fingerprint,
        "validation": None if validation is None else validation.fingerprint,
        **config.recipe(),
        **{f"model.{key}": value for key, value in json.loads(model.config.to_json()).items()},
    }

    with ExitStack() as stack:
        folder = stack.enter_context(RunFolder(out, identity)) if out is not None and team.leads else None
        if config.checkpoint_blocks:
            stack.callback(setattr, model, "checkpoint_blocks", getattr(model, "checkpoint_blocks", False))
            model.checkpoint_blocks = True
        stack.callback(model.eval)
        stack.callback(model.zero_grad)
        model.to(device).train()
        _Trainer(run, team, folder, validation, callback if team.leads else None).fit(dataset)
    return run


class _Trainer:
    def __init__(
        self,
        run: Run,
        team: Team,
        folder: RunFolder | None,
        validation: SphereDataset | None,
        callback: Callable[[Run], object] | None,
    ) -> None:
        self.run, self.team, self.folder, self.validation, self.callback = (
            run,
            team,
            folder,
            validation,
            callback,
        )
        self.take_step = TrainingStep(run.model, run.config, team)
        self.terms: list[torch.Tensor] = []  # of the steps since the last record, still on the device
        self.saved_at = -math.inf
        self.saved_step = 0
        if checkpoint := team.from_leader(folder and folder.read_checkpoint()):
            self._restore(checkpoint)
        if folder:
            folder.write_history(run.history, append=False)
        self.started = time.perf_counter() - (run.history[-1]["seconds"] if run.history else 0)

    def fit(self, dataset: SphereDataset) -> None:
        run, config = self.run, self.run.config
        show = config.progress and self.team.leads
        if show and run.step:
            print(f"{run.out}: resuming at step {run.step} of {run.steps}", file=sys.stderr)
        validate_every = config.validate_every or math.ceil(run.steps / 10)
        consistency = bool(run.model.config.consistency_weight)
        remaining = range(run.step, run.steps)
        stream = batches(
            dataset, config, remaining, self.take_step.device, consistency=consistency, team=self.team
        )
        try:
            with tqdm(desc=run.model.config.name, total=run.steps, initial=run.step, disable=not show) as bar:
                shown: dict[str, str] = {}
                for batch in stream:
                    with _interrupts_held():
                        self.terms.append(self.take_step(batch, config.learning_rate_at(run.step, run.steps)))
                        run.step += 1
                    bar.update()
                    ended = run.step == run.steps
                    validate = self.validation is not None and (ended or run.step % validate_every == 0)
                    if ended or validate or run.step % config.log_every == 0:
                        record = self._report(validate)
                        shown |= {
                            k: f"{record[k]:.3g}" for k in ("loss", "base_miou", "so3_miou") if k in record
                        }
                        bar.set_postfix(shown, refresh=False)
        except KeyboardInterrupt:
            if self.team.size > 1:  # the others may be at another step; the last checkpoint stands
                raise
            run.interrupted = run.step < run.steps
            self._record()
        if run.step:
            self._save()

    def _report(self, validate: bool) -> dict[str, float]:
        self._record()
        record = self.run.history[-1]
        try:
            if validate:
                self._validate(record)
        finally:
            if self.folder:
                self.folder.write_history([record], append=True)
        if (
            self.run.step < self.run.steps
            and time.perf_counter() - self.saved_at >= self.run.config.save_every
        ):
            self._save()
        if self.callback:
            self.callback(self.run)
            self.run.model.train()
        return record

    def _record(self) -> None:
        """Add the means of the steps since the last record to the history. Only this waits for the GPU."""
        run = self.run
        if not self.terms:
            return
        terms = torch.stack(self.terms).cpu()
        finite = terms.isfinite().all(dim=1)
        skipped = int((~finite).sum())
        if skipped and (not finite.any() or skipped + sum(run.curve("skipped")[1]) > run.config.max_skipped):
            first = run.step - len(terms) + 1 + finite.tolist().index(False)
            kept = f"; the checkpoint of step {self.saved_step} is intact" if self.saved_step else ""
            raise DivergedError(
                f"the loss or its gradient is not finite at step {first}{kept}; "
                "check the data for NaN, or lower the learning rate"
            )
        record = {
            "step": run.step,
            "seconds": time.perf_counter() - self.started,
            "learning_rate": run.config.learning_rate_at(run.step - 1, run.steps),
            **dict(zip(TERMS, terms[finite].mean(dim=0).tolist(), strict=True)),
            **({"skipped": skipped} if skipped else {}),
        }
        with _interrupts_held():
            run.history.append(record)
            self.terms.clear()
        self._name_weights()

    def _name_weights(self) -> None:
        self.run.model.origin = f"last, step {self.run.step} of {self.run.steps}"  # a report quotes it

    def _validate(self, record: dict[str, float]) -> None:
        run, config = self.run, self.run.config
        assert self.validation is not None
        report = evaluate(
            run.model, self.validation, config.validation_rotations, tilts=(), precision=config.precision,
            progress=False,
        )  # fmt: skip
        scores = {"base_miou": report.base_miou, "so3_miou": report.so3_miou, "up_error": report.up_error}
        record |= {name: score for name, score in scores.items() if math.isfinite(score)}
        if record.get("base_miou", -1) > (run.best_record["base_miou"] if run.best_record else -1):
            with _interrupts_held():
                self._keep_best(run.model.state_dict(), record)

    def _keep_best(self, weights: dict[str, torch.Tensor], record: dict[str, float]) -> None:
        run = self.run
        if run.best is None:
            run.best = copy.deepcopy(run.model).cpu().eval()
        run.best.load_state_dict(weights)
        run.best.origin = f"best on validation, step {record['step']} of {run.steps}"
        run.best_record = record

    def _save(self) -> None:
        if not self.folder:
            return
        run = self.run
        if not torch.stack([p.isfinite().all() for p in self.take_step.parameters]).all():
            raise DivergedError(f"the weights are not finite at step {run.step}, and were not saved")
        state = {
            "step": run.step,  # also the schedule's position, the data's, and the state of its random draws
            "model": run.model.state_dict(),
            "optimiser": self.take_step.optimiser.state(),
            "torch_rng": torch.get_rng_state(),
            "history": run.history,
            "best": None if run.best is None else run.best.state_dict(),
            "best_record": run.best_record,
        }
        self.folder.write_checkpoint(state, run.model, run.best)
        self.folder.write_history(run.history, append=False)
        self.saved_at, self.saved_step = time.perf_counter(), run.step

    def _restore(self, state: dict[str, Any]) -> None:
        run = self.run
        run.model.load_state_dict(state["model"])
        self.take_step.optimiser.load(state["optimiser"])
        torch.set_rng_state(state["torch_rng"])
        run.step, run.history = state["step"], state["history"]
        self._name_weights()
        if state["best"] is not None:
            self._keep_best(state["best"], state["best_record"])
        self.saved_at, self.saved_step = time.perf_counter(), run.step


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put Ctrl-C off until the end of the block, so that it never leaves half a step."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[Any] = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if held:
        handler(*held[0])
