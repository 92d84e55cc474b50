"""The training loop that `so3.train` and `so3uformer train` share."""

import copy
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from .. import limits
from ..datasets.base import SphereDataset
from ..geometry import node_count
from ..integrity import checksum
from ..models.base import as_model
from ..models.files import can_save
from ..models.fit import check_shapes
from ..progress import progress_bar
from .batches import batches
from .config import TrainConfig, configure
from .devices import Team, choose_device
from .evaluation import evaluate
from .feed import Feed
from .folder import RunFolder
from .identity import check_resumable, describe, with_rate
from .previews import Previewer
from .run import Run
from .step import TrainingStep


class DivergedError(FloatingPointError, ValueError):
    """The loss or its gradient is not finite."""


def train(
    model: torch.nn.Module,
    dataset: Any,
    *,
    preset: str | TrainConfig = "fast",
    out: str | os.PathLike[str] | None = None,
    validation: Any = None,
    callback: Callable[[Run], object] | None = None,
    **settings: Any,
) -> Run:
    """Train `model` in place on Eq. 20, and return the `Run`, with its `.model` and `.history`.

    Args:
        model: From `build`, `load` or `SphereModel`. Only parameters that require a gradient are trained.
            Weights that are already trained get a lower learning rate, unless one is given.
        dataset: A `SphereDataset`, which is resampled to the model's rank, or any torch dataset of (x, y).
        preset: The recipe, "fast" or "paper".
        out: A folder for checkpoints, weights and metrics. The same call again resumes the run.
        validation: Scored ten times in a run; it chooses `run.best`.
        callback: Called with the live `Run` after each record of the history.
        settings: Any field of `TrainConfig`, such as `steps`, `batch_size` or `learning_rate`.

    An interrupt ends the run early and still returns it. Under `torchrun` the processes share each batch.
    """
    config, network = configure(preset, **settings), as_model(model)
    device = choose_device(config.device)
    team = Team.join(device)
    check_batch(config, network.config.rank, team)
    feed = Feed.checked(dataset, network, device)
    held_out_feed = None if validation is None else Feed.checked(validation, network, device)
    held_out = None if held_out_feed is None else held_out_feed.dataset
    steps = config.total_steps(len(feed))

    with ExitStack() as stack:
        if config.checkpoint_blocks and not network.checkpoint_blocks:
            network.checkpoint_blocks = True
            stack.callback(setattr, network, "checkpoint_blocks", False)
        folder = stack.enter_context(RunFolder(out)) if out is not None and team.leads else None
        stored = team.from_leader(folder and folder.read_identity())
        config = with_rate(config, network, stored)
        state = None
        if folder:
            identity, state = describe(network, config, feed.dataset, held_out), folder.read_checkpoint()
            if stored:
                check_resumable(folder, stored, identity, network, state)
            about = {"steps": steps, "metric": network.task.metric, "needs_module": not network.is_ours}
            folder.claim((stored or identity) | {"about": about})
            if not can_save(network):
                print(
                    f"{folder.path}: the model's layers were changed, so only checkpoint.pt holds it",
                    file=sys.stderr,
                )

        stack.callback(network.eval)
        stack.callback(network.zero_grad)
        network.to(device).train()
        place = None if out is None else Path(out).expanduser()
        run = Run(network, config, steps, place, name=network.config.name, metric=network.task.metric)
        trainer = _Trainer(run, team, folder, held_out, callback if team.leads else None)
        trainer.previewer = Previewer(folder.path, held_out_feed or feed, steps) if folder else None
        trainer.resume(team.from_leader(state))
        try:
            trainer.fit(feed)
        finally:  # after an error the weights are ahead of the checkpoint, and still this run's own
            network.left_run = (str(folder.path), checksum(network.state_dict())) if folder else None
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
        self.model, self.run, self.team, self.folder = as_model(run.model), run, team, folder
        self.validation, self.callback = validation, callback
        self.take_step = TrainingStep(self.model, run.config, team)
        self.previewer: Previewer | None = None
        self.terms: list[torch.Tensor] = []  # of the steps since the last record, still on the device
        self.saved_at = -math.inf
        self.saved_step = 0
        self.started = time.perf_counter()

    def resume(self, state: dict[str, Any] | None) -> None:
        """Go on from a checkpoint, if there is one."""
        run = self.run
        if state:
            try:
                check_shapes(
                    *(
                        {name: x.shape for name, x in one.items()}
                        for one in (state["model"], self.model.state_dict())
                    )
                )
                self.take_step.optimiser.load(state["optimiser"])
            except ValueError as error:
                raise ValueError(f"the checkpoint in {run.out} does not fit this model: {error}") from None
            self.model.load_state_dict(state["model"])
            torch.set_rng_state(state["torch_rng"])
            run.step, run.history = state["step"], state["history"]
            self._describe_weights()
            if state["best"] is not None:
                self._keep_best(state["best"], state["best_record"])
            self.saved_at, self.saved_step = time.perf_counter(), run.step
            self.started = time.perf_counter() - run.history[-1]["seconds"]
        if self.folder:
            self.folder.write_history(run.history, append=False)

    def fit(self, feed: Feed) -> None:
        run, config = self.run, self.run.config
        show = config.progress and self.team.leads
        if show and run.step:
            print(f"{run.out}: resuming at step {run.step} of {run.steps}", file=sys.stderr)
        consistency = bool(self.model.config.consistency_weight)
        stream = batches(feed, config, range(run.step, run.steps), consistency=consistency, team=self.team)
        is_news = False
        try:
            with progress_bar(desc=run.name, total=run.steps, initial=run.step, disable=not show) as bar:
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
                        shown |= {k: f"{record[k]:.3g}" for k in ("loss", *run.score_keys) if k in record}
                        bar.set_postfix(shown, refresh=False)
        except KeyboardInterrupt:
            if self.team.size > 1:  # the others may be at another step; the last checkpoint stands
                raise
            is_news = bool(self.terms)  # steps that the callback has not seen
            self._record()
            run.interrupted = run.step < run.steps or self._owes_validation()
        if run.step:
            self._save()
        if run.interrupted:
            resumes = "; run it again to resume" if self.folder else ""
            if self.callback and is_news:
                with suppress(KeyboardInterrupt):  # with which it may have asked for this stop
                    self.callback(run)
            print(f"Training was interrupted at step {run.step} of {run.steps}{resumes}", file=sys.stderr)

    def _owes_validation(self) -> bool:
        run = self.run
        every = run.config.validate_every or math.ceil(run.steps / 10)
        is_due = (
            self.validation is not None and run.step > 0 and (run.step == run.steps or run.step % every == 0)
        )
        return is_due and not any(
            record["step"] == run.step and run.score_keys[0] in record for record in run.history[-1:]
        )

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
        try:
            if self.previewer:
                self.previewer.keep(self.model, self.run.step)
            if self.callback:
                self.callback(self.run)
                self.model.train()
        except Exception:  # a fault in what only watches the run must not cost its steps
            self._save()
            raise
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
            **dict(zip(self.take_step.names, terms[finite].mean(dim=0).tolist(), strict=True)),
            **({"skipped": skipped} if skipped else {}),
        }
        with _interrupts_held():
            run.history.append(record)
            self.terms.clear()
        self._describe_weights()

    def _describe_weights(self) -> None:
        run, model = self.run, self.model
        model.origin = run.origin()
        model.was_trained = True
        if any(p.requires_grad for p in model.up_parameters()):
            saw_up = run.config.up_weight > 0 and any(record["up"] > 0 for record in run.history)
            model.trusts_up = saw_up or model.keeps_its_up

    def _validate(self, record: dict[str, float]) -> None:
        run, config = self.run, self.run.config
        assert self.validation is not None
        report = evaluate(
            self.model, self.validation, config.validation_rotations, tilts=(), precision=config.precision,
            progress=False,
        )  # fmt: skip
        base, turned = run.score_keys
        others = {turned: report.so3, "up_error": report.up_error}
        sign = 1 if report.task.higher_is_better else -1
        with _interrupts_held():
            record |= {base: report.base} | {
                name: score for name, score in others.items() if math.isfinite(score)
            }
            if sign * report.base > (sign * run.best_record[base] if run.best_record else -math.inf):
                self._keep_best(self.model.state_dict(), record)

    def _keep_best(self, weights: dict[str, torch.Tensor], record: dict[str, float]) -> None:
        run = self.run
        if run.best is None:
            run.best = copy.deepcopy(self.model).cpu().eval()
        run.best.load_state_dict(weights)
        run.best.origin = run.origin(record)
        run.best.trusts_up, run.best_record = self.model.trusts_up, record

    def _save(self) -> None:
        if not self.folder:
            return
        run = self.run
        if not torch.stack([p.isfinite().all() for p in self.take_step.parameters]).all():
            raise DivergedError(f"the weights are not finite at step {run.step}, and were not saved")
        state = {
            "step": run.step,  # also the schedule's position, the data's, and the state of its random draws
            "model": self.model.state_dict(),
            "optimiser": self.take_step.optimiser.state(),
            "torch_rng": torch.get_rng_state(),
            "history": run.history,
            "best": None if run.best is None else run.best.state_dict(),
            "best_record": run.best_record,
        }
        self.folder.write_checkpoint(state, self.model, run.best)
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
