"""Every setting of a training run, and the named recipes."""

import math
import operator
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, get_args

from .. import limits

Precision = Literal["auto", "float32", "bfloat16"]
OptimiserName = Literal["muon", "adamw"]
Rotate = Literal["none", "yaw", "tilt", "any"]
Schedule = Literal["linear", "constant"]

_FREE = {"free": True}  # marks a setting that leaves the recipe as it is, so a resumed run may change it

FINE_TUNING_RATE = 3e-4


class _UnlessTrained(float):
    """A learning rate that nobody chose, and that trained weights therefore lower."""


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse a value that is not among the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class TrainConfig:
    """The defaults are the `fast` recipe. The consistency weight λ belongs to the model's config.

    Parameters
    ----------
    steps
        Optimiser steps; 2000 if neither this nor `epochs` is given.
    epochs
        Passes over the dataset, instead of `steps`.
    batch_size
        Panoramas a step, over all processes and accumulated parts.
    optimiser
        `muon` orthogonalises the updates of the weight matrices, and leaves the rest to AdamW.
    learning_rate
        The peak rate; by default 5e-3, or 3e-4 for weights that are already trained.
    head_learning_rate
        The last layer's peak rate, if it is to differ. By default new classes learn at 5e-3.
    schedule
        `linear` rises for a twentieth of the run, then falls to zero.
    beta2
        AdamW's decay of squared gradients.
    weight_decay
        Decoupled decay, on the weights of linear layers and convolutions only.
    clip
        The largest gradient norm; 0 for no clipping.
    up_weight
        The weight of the loss on inferred up.
    iou_weight
        The weight of a soft IoU loss, which gives small classes as much say as large ones.
    rotate
        Augmentation: about the vertical, that and a tilt, or any rotation.
    max_tilt
        The largest tilt of `rotate="tilt"`, in degrees.
    flip
        Mirror half of the panoramas left to right, if the task allows it.
    jitter
        The strength of random exposure, white balance, saturation and gamma; 1 is strong.
    seed
        Sets the order of the data and every random draw.
    precision
        `auto` is bfloat16 autocast on a GPU that has it, otherwise float32.
    accumulate
        Parts that each process splits its batch into, to save memory.
    checkpoint_blocks
        Recompute activations in the backward pass, to save memory.
    cuda_graph
        On a single GPU, replay the whole step of one of our networks as one CUDA graph.
    compile
        Pass the model and the losses through `torch.compile`.
    device
        By default a GPU if there is one.
    workers
        Processes that load data; by default 4 for a GPU on Linux, and otherwise none.
    log_every
        Steps between records of the history.
    validate_every
        Steps between validations; by default a tenth of the run.
    validation_rotations
        Rotations of the stress test in a validation.
    save_every
        Seconds between checkpoints.
    max_skipped
        Steps with a non-finite gradient to skip, and count in the history, before the run is stopped.
    progress
        Show a progress bar.
    """

    steps: int | None = None
    epochs: float | None = None
    batch_size: int = 4
    optimiser: OptimiserName = "muon"
    learning_rate: float = _UnlessTrained(5e-3)
    head_learning_rate: float | None = None
    schedule: Schedule = "linear"
    beta2: float = 0.98
    weight_decay: float = 0.05
    clip: float = 1.0
    up_weight: float = 0.3
    iou_weight: float = 1.5
    rotate: Rotate = "yaw"
    max_tilt: float = 35.0
    flip: bool = True
    jitter: float = 0.0
    seed: int = 0

    precision: Precision = field(default="auto", metadata=_FREE)
    accumulate: int = field(default=1, metadata=_FREE)
    checkpoint_blocks: bool = field(default=False, metadata=_FREE)
    cuda_graph: bool = field(default=True, metadata=_FREE)
    compile: bool = field(default=False, metadata=_FREE)
    device: str | None = field(default=None, metadata=_FREE)
    workers: int | None = field(default=None, metadata=_FREE)
    log_every: int = field(default=25, metadata=_FREE)
    validate_every: int | None = field(default=None, metadata=_FREE)
    validation_rotations: int = field(default=4, metadata=_FREE)
    save_every: float = field(default=60.0, metadata=_FREE)
    max_skipped: int = field(default=0, metadata=_FREE)
    progress: bool = field(default=True, metadata=_FREE)

    def __post_init__(self) -> None:
        if self.steps is not None and self.epochs is not None:
            raise ValueError("give steps or epochs, not both")
        for name in ("optimiser", "schedule", "rotate", "precision"):
            check_choice(name, getattr(self, name), get_args(TrainConfig.__annotations__[name]))
        object.__setattr__(self, "flip", bool(self.flip))
        for name in ("steps", "batch_size", "accumulate", "log_every", "validate_every"):
            self._check(name, int, "a whole number above 0", lambda value: value > 0)
        for name in ("seed", "workers", "validation_rotations", "max_skipped"):
            self._check(name, int, "a whole number, 0 or more", lambda value: value >= 0)
        for name in ("epochs", "learning_rate", "head_learning_rate"):
            self._check(name, float, "a number above 0", lambda value: 0 < value < math.inf)
        for name in ("weight_decay", "clip", "up_weight", "iou_weight", "jitter", "save_every"):
            self._check(name, float, "a number, 0 or more", lambda value: 0 <= value < math.inf)
        for name, most in (
            ("batch_size", limits.BATCH),
            ("validation_rotations", limits.ROTATIONS),
            ("workers", 256),
        ):
            self._check(name, int, f"at most {most:,}", partial(operator.ge, most))
        self._check("seed", int, "below 2**63", lambda value: value < 2**63)
        self._check("beta2", float, "at least 0 and below 1", lambda value: 0 <= value < 1)
        self._check("max_tilt", float, "from 0 to 180 degrees", lambda value: 0 <= value <= 180)

    def _check(self, name: str, kind: type, wanted: str, holds: Any) -> None:
        value = getattr(self, name)
        if value is None and getattr(TrainConfig, name) is None:
            return
        if not isinstance(value, Integral if kind is int else Real) or not holds(value):
            raise ValueError(f"{name} must be {wanted}, not {value!r}")
        if not isinstance(value, _UnlessTrained):
            object.__setattr__(self, name, kind(value))  # NumPy's numbers do not go into JSON

    def default_rates(self) -> tuple[float, ...]:
        """The rate for new weights and the one for trained weights; nothing if a rate was chosen."""
        is_default = isinstance(self.learning_rate, _UnlessTrained)
        return (float(self.learning_rate), FINE_TUNING_RATE) if is_default else ()

    def total_steps(self, panoramas: int) -> int:
        """The length of the run on a dataset of that size."""
        if self.epochs is not None:
            return math.ceil(self.epochs * panoramas / self.batch_size)
        return self.steps or 2000

    def learning_rate_at(self, step: int, steps: int) -> float:
        """The rate of step `step`, counted from 0, in a run of `steps`."""
        if self.schedule == "constant":
            return self.learning_rate
        warm_up = math.ceil(steps / 20)
        if step < warm_up:
            return self.learning_rate * (step + 1) / warm_up
        return self.learning_rate * (steps - step) / (steps - warm_up)

    def recipe(self) -> dict[str, Any]:
        """The settings that define a run, and so must be the same to resume it."""
        return {f.name: getattr(self, f.name) for f in fields(self) if not f.metadata}


PRESETS = {
    "fast": TrainConfig(),
    # Section 4.1. AdamW with no decay is Adam.
    "paper": TrainConfig(
        epochs=400,
        batch_size=32,
        optimiser="adamw",
        iou_weight=0,
        learning_rate=1e-4,
        schedule="constant",
        beta2=0.999,
        weight_decay=0,
        clip=0,
    ),
}


def configure(preset: str | TrainConfig = "fast", **settings: Any) -> TrainConfig:
    """A preset with some settings changed. `steps` and `epochs` replace each other."""
    if isinstance(preset, str):
        check_choice("preset", preset, tuple(PRESETS))
        preset = PRESETS[preset]
    for name in settings:
        check_choice("a setting", name, tuple(asdict(preset)))
    if isinstance(settings.get("learning_rate"), float):  # the default, once given, is a choice
        settings["learning_rate"] = float(settings["learning_rate"])
    length = {name: settings.pop(name, None) for name in ("steps", "epochs")}
    if any(value is not None for value in length.values()):
        settings |= length
    return replace(preset, **settings)
