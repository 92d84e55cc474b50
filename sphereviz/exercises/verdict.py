"""What a check says about an answer, and the few tests that every check is made of."""

import functools
import html
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from so3uformer.geometry.arrays import as_numpy

from .libraries import Answer, in_either_library

_LOOKS = {
    "right": ("✓ Right.", "#2e9e5b"),
    "wrong": ("✗ Not yet.", "#d9534f"),
    "blank": ("○ To do.", "#888888"),
}


class Wrong(Exception):
    """Raised inside a check. Its message tells the student what is amiss, without giving the answer."""


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if the answer is right. It shows itself, so a check is the last line of its cell."""

    status: Literal["right", "wrong", "blank"]
    message: str

    def __bool__(self) -> bool:
        return self.status == "right"

    def __repr__(self) -> str:
        return f"{_LOOKS[self.status][0]} {self.message}"

    def _repr_html_(self) -> str:
        heading, colour = _LOOKS[self.status]
        style = f"border-left:4px solid {colour};background:{colour}1a;padding:.5em .9em"
        return f'<div style="{style}"><b>{heading}</b> {html.escape(self.message)}</div>'


def check(hint: str) -> Callable[[Callable[[Answer], str]], Callable[[Answer], Verdict]]:
    """Makes a check of a function that raises `Wrong`, or returns what a right answer has shown.

    No error escapes, so a notebook with unfinished exercises still runs to its end. `hint` is for a blank.
    """

    def decorate(judge: Callable[[Answer], str]) -> Callable[[Answer], Verdict]:
        @functools.wraps(judge)
        def verdict(answer: Answer) -> Verdict:
            try:
                return Verdict("right", judge(in_either_library(answer)))
            except Wrong as wrong:
                return Verdict("wrong", str(wrong))
            except NotImplementedError:
                return Verdict("blank", f"Replace the `raise` line with your code. Hint: {hint}")
            except Exception as error:
                return Verdict("wrong", _explain(error))

        return verdict

    return decorate


def _explain(error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    theirs = [frame for frame in frames if "sphereviz" not in frame.filename and frame.line]
    place = f" at `{theirs[0].line}`" if theirs else ""
    return f"Your code raised {type(error).__name__}{place}: {error}"


def numbers(answer: Any, shape: tuple[int, ...]) -> np.ndarray:
    """An answer (a number, a list, a NumPy array or a tensor) as a finite array of the right shape."""
    if answer is None or answer is ...:
        raise Wrong("Your function returns nothing. Does it end with `return`?")
    array = as_numpy(answer)
    if array.dtype.kind not in "biufc":
        raise Wrong(f"Your function should return numbers, not a {type(answer).__name__}.")
    if array.shape != shape:
        wanted = f"shape {shape}" if shape else "a single number"
        raise Wrong(f"Your result has shape {array.shape}, but this input should give {wanted}.")
    if not np.isfinite(array).all():
        raise Wrong("Your result holds NaN or infinity. Look for 0/0, log 0, or an arccos just beyond ±1.")
    return array


def expect(
    answer: Any, truth: Any, hint: str, mistakes: Mapping[str, Any] | None = None, tolerance: float = 1e-5
) -> None:
    """Raises `Wrong` unless `answer` is `truth`.

    `mistakes` maps the explanation of each usual mistake to the result that it gives. `hint` is for the rest.
    """
    given = numbers(answer, np.shape(truth))

    def matches(other: Any) -> bool:
        return np.shape(other) == given.shape and np.allclose(given, other, rtol=tolerance, atol=tolerance)

    if not matches(truth):
        raise Wrong(next((why for why, result in (mistakes or {}).items() if matches(result)), hint))
