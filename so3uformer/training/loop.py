"""The training loop that `so3.train` and `so3uformer train` share."""

import copy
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

from .. import limits
from ..datasets.base import SphereDataset
from ..geometry import node_count
from ..integrity import checksum
from ..model.published import check_fit
from ..weights import can_save, unwrapped
from .batches import batches, fit_dataset
from .config import TrainConfig, configure
from .devices import Team, choose_device
from .evaluation import evaluate
from .folder import RunFolder
from .identity import check_resumable, describe, with_rate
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
        model: From `build` or `load`. Only parameters that require a gradient are trained. Weights that
            are already trained get a lower learning rate, unless one is given.
        dataset: It is resampled to the model's rank, and must have the model's classes.
        preset: The recipe, "fast" or "paper".
        out: A folder for checkpoints, weights and metrics. The same call again resumes the run.
        validation: Scored ten times in a run; it chooses `run.best`.
        callback: Called with the live `Run` after each record of the history.
        settings: Any field of `TrainConfig`, such as `steps`, `batch_size` or `learning_rate`.

    An interrupt ends the run early and still returns it. Under `torchrun` the processes share each batch.
    """
    config, model = configure(preset, **settings), unwrapped(model)
    device = choose_device(config.device)
    team = Team.join(device)
    check_batch(config, model.config.rank, team)
    dataset = fit_dataset(dataset, model.config)
    validation = None if validation is None else fit_dataset(validation, model.config)

    with ExitStack() as stack:
        folder = stack.enter_context(RunFolder(out)) if out is not None and team.leads else None
        stored = team.from_leader(folder and folder.read_identity())
        config = with_rate(config, model, stored)
        identity = describe(model, config, dataset, validation)
        state = folder.read_checkpoint() if folder else None
        if folder and stored:
            check_resumable(folder, stored, identity, model, state)
        if folder:
            folder.claim(stored or identity)
            if not can_save(model):
                print(
                    f"{folder.path}: the model's layers were changed, so only checkpoint.pt holds it",
                    file=sys.stderr,
                )

        if config.checkpoint_blocks:
            stack.callback(setattr, model, "checkpoint_blocks", getattr(model, "checkpoint_blocks", False))
            model.checkpoint_blocks = True
        stack.callback(model.eval)
        stack.callback(model.zero_grad)
        model.to(device).train()
        run = Run(
            model, config, config.total_steps(len(dataset)), None if out is None else Path(out).expanduser()
        )
        trainer = _Trainer(run, team, folder, validation, callback if team.leads else None)
        trainer.resume(team.from_leader(state))
        try:
            trainer.fit(dataset)
        finally:  # after an error the weights are ahead of the checkpoint, and still this run's own
            model.left_run = folder and (str(folder.path), checksum(model.state_dict()))
    return run


def check_batch(config: TrainConfig, rank: int, team: Team) -> None:
    """Refuse a batch that cannot be shared out, or held."""
    parts = team.size * config.accumulate
    if config.batch_size < parts:
        raise ValueError(
            f"a batch of {config.batch_size} cannot be split among {team.size} processes "
            f"of {config.accumulate} accumulated parts each"
        )
    if config.batch_size // team.size * node_count(rank) > limits.BATCH_NODES:
        raise ValueError(
            f"a batch of {config.batch_size} at rank {rank} is over the limit of "
            f"{limits.BATCH_NODES:,} nodes for one process"
        )


class _Trainer:
    def __init__(
        self,
        run: Run,
        team: Team,
        folder: RunFolder | None,
        validation: SphereDataset | None,
        callback: Callable[[Run], object] | None,
    ) -> None:
        self.run, self.team, self.folder = run, team, folder
        self.validation, self.callback = validation, callback
        self.take_step = TrainingStep(run.model, run.config, team)
        self.terms: list[torch.Tensor] = []  # of the steps since the last record, still on the device
        self.saved_at = -math.inf
        self.saved_step = 0
        self.started = time.perf_counter()

    def resume(self, state: dict[str, Any] | None) -> None:
        """Go on from a checkpoint, if there is one."""
        run = self.run
        if state:
            try:
                check_fit(state["model"], {name: x.shape for name, x in run.model.state_dict().items()})
                self.take_step.optimiser.load(state["optimiser"])
            except ValueError as error:
                raise ValueError(f"the checkpoint in {run.out} does not fit this model: {error}") from None
            run.model.load_state_dict(state["model"])
            torch.set_rng_state(state["torch_rng"])
            run.step, run.history = state["step"], state["history"]
            self._describe_weights()
            if state["best"] is not None:
                self._keep_best(state["best"], state["best_record"])
            self.saved_at, self.saved_step = time.perf_counter(), run.step
            self.started = time.perf_counter() - run.history[-1]["seconds"]
        if self.folder:
            self.folder.write_history(run.history, append=False)

    def fit(self, dataset: SphereDataset) -> None:
        run, config = self.run, self.run.config
        show = config.progress and self.team.leads
        if show and run.step:
            print(f"{run.out}: resuming at step {run.step} of {run.steps}", file=sys.stderr)
        consistency = bool(run.model.config.consistency_weight)
        remaining = range(run.step, run.steps)
        stream = batches(
            dataset,
            config,
            remaining,
            self.take_step.device,
            consistency=consistency,
            team=self.team,
            ignore_index=run.model.config.ignore_index,
        )
        try:
            with tqdm(desc=run.model.config.name, total=run.steps, initial=run.step, disable=not show) as bar:
                shown: dict[str, str] = {}
                if self._owes_validation():  # an interrupt came between a step and its validation
                    self._report()
                for batch in stream:
                    with _interrupts_held():
                        self.terms.append(self.take_step(batch, config.learning_rate_at(run.step, run.steps)))
                        run.step += 1
                    bar.update()
                    if run.step == run.steps or self._owes_validation() or run.step % config.log_every == 0:
                        record = self._report()
                        shown |= {
                            k: f"{record[k]:.3g}" for k in ("loss", "base_miou", "so3_miou") if k in record
                        }
                        bar.set_postfix(shown, refresh=False)
        except KeyboardInterrupt:
            if self.team.size > 1:  # the others may be at another step; the last checkpoint stands
                raise
            self._record()
            run.interrupted = run.step < run.steps or self._owes_validation()
        if run.step:
            self._save()
        if run.interrupted:
            resumes = "; run it again to resume" if self.folder else ""
            print(f"Training was interrupted at step {run.step} of {run.steps}{resumes}", file=sys.stderr)

    def _owes_validation(self) -> bool:
        run = self.run
        every = run.config.validate_every or math.ceil(run.steps / 10)
        is_due = (
            self.validation is not None and run.step > 0 and (run.step == run.steps or run.step % every == 0)
        )
        return is_due and run.step not in run.curve("base_miou")[0][-1:]

    def _report(self) -> dict[str, float]:
        self._record()
        record = self.run.history[-1]
        try:
            if self._owes_validation():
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
            try:
                self.callback(self.run)
            except Exception:  # a fault in what only watches the run must not cost its steps
                self._save()
                raise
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
        if skipped and skipped + sum(run.curve("skipped")[1]) > run.config.max_skipped:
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
        self._describe_weights()

    def _describe_weights(self) -> None:
        run, model = self.run, self.run.model
        model.origin = f"last, step {run.step} of {run.steps}"  # a report quotes it
        if any(p.requires_grad for p in model.up_parameters()):
            model.trusts_up = run.config.up_weight > 0 and any(record["up"] > 0 for record in run.history)

    def _validate(self, record: dict[str, float]) -> None:
        run, config = self.run, self.run.config
        assert self.validation is not None
        report = evaluate(
            run.model, self.validation, config.validation_rotations, tilts=(), precision=config.precision,
            progress=False,
        )  # fmt: skip
        scores = {"base_miou": report.base_miou, "so3_miou": report.so3_miou, "up_error": report.up_error}
        with _interrupts_held():
            record |= {name: score for name, score in scores.items() if math.isfinite(score)}
            if record["base_miou"] > (run.best_record["base_miou"] if run.best_record else -1):
                self._keep_best(run.model.state_dict(), record)

    def _keep_best(self, weights: dict[str, torch.Tensor], record: dict[str, float]) -> None:
        run = self.run
        if run.best is None:
            run.best = copy.deepcopy(run.model).cpu().eval()
        run.best.load_state_dict(weights)
        run.best.origin = f"best on validation, step {record['step']} of {run.steps}"
        run.best.trusts_up, run.best_record = run.model.trusts_up, record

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
