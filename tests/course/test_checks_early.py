"""The usual mistakes, each made by editing the solution, get their own explanation."""

from functools import cache

import jupytext
import numpy as np
import pytest
import torch
from scipy.special import softmax

from sphereviz import course
from sphereviz.exercises import attention, gauge_pooling, gauges, harmonics, pictures
from tests.course.test_lessons import tagged, verdict

MISTAKES = [
    ("0.1", "roll=180", "yaw=180", "Yaw only"),
    ("0.1", "roll=180", "roll=np.pi", "not radians"),
    ("0.1", "roll=180", "pitch=90", "by 90°"),
    ("0.2", "z < -0.4", "z > 0.4", "straight down"),
    ("0.2", '"wall"\n', '"door"\n', "'door'"),
    ("0.2", "0.4", "0.01", "thresholds"),
    ("1.1", " + 0.5", "", "corner"),
    ("1.1", " - np.pi", "", "half a turn"),
    ("1.1", "np.sin(phi) * ", "", "length 1"),
    ("1.2", "weights * ", "", "every node alike"),
    ("1.2", "4 * np.pi * ", "", "mean of the field"),
    ("1.2", "np.mean", "np.sum", "Divide by L"),
    ("1.3", " / weights.mean()", "", "their mean"),
    ("1.3", ", np.repeat(triangles / 3, 3)", "", "count the triangles"),
    ("2.1", "points @ R ", "points @ R.T ", "opposite way"),
    ("2.1", "argmax", "argmin", "farthest"),
    ("2.2", "so3.rotate_nodes(f(x), R)", "f(x)", "invariance"),
    ("2.2", " / np.linalg.norm(f(x))", "", "Divide"),
    ("2.3", "np.arccos(rng.uniform(-1, 1, count))", "rng.uniform(0, np.pi, count)", "crowd the poles"),
    ("2.3", "-1, 1", "0, 1", "horizon"),
    ("3.1", "(q @ p) * p", "p", "leaves the tangent plane"),
    ("3.1", " / np.linalg.norm(flat)", "", "length"),
    ("3.2", "np.cross(p, anchor)", "np.cross(anchor, p)", "sign"),
    ("3.2", "arctan2(t @ np.cross(p, anchor), t @ anchor)", "arccos(t @ anchor)", "sign"),
    ("3.2", "2(t @ np.cross(p, anchor), t @ anchor)", "(t @ np.cross(p, anchor) / (t @ anchor))", "quadrant"),
    ("3.3", "np.cos(alpha - beta)", "alpha - beta", "wraps"),
    ("3.3", "alpha - beta", "alpha + beta", "shift alike"),
    ("3.3", "np.cos(alpha - beta)", "1", "score the same"),
    ("4.1", "np.mean", "np.sum", "sum over"),
    ("4.1", "r / n) for r in range(n)", "r / 6) for r in range(6)", "Use n"),
    ("4.1", "r / n) for r in range(n)", "r) for r in np.linspace(0, 1, n)", "same gauge"),
    ("4.2", "range(0,", "range(n,", "Mode 0"),
    ("4.2", "order + 1", "order", "including the order"),
    ("4.2", "+ 1, n", "+ 1", "cancels"),
    ("4.3", "(len(table) - 1)\n", "len(table)\n", "T − 1 gaps"),
    ("4.3", "min(below + 1, len(table) - 1)", "below + 1", "Eq. 11"),
    ("4.3", "(1 - eta) * table[below] + eta", "eta * table[below] + (1 - eta)", "swapped"),
    ("5.1", ".clamp(max=np.log(100))", "", "caps it"),
    ("5.1", "F.normalize(keys, dim=1)", "keys", "Each key"),
    ("5.1", ".exp()", "", "logarithm"),
    ("5.2", "-torch.inf", "0", "padding"),
    ("5.2", ".log()", "", "ω itself"),
    ("5.2", " + omega[row].log()", "", "areas are missing"),
    ("6.1", " / np.bincount(parents, omega)", "", "field of ones"),
    ("6.1", "omega * x) / np.bincount(parents, omega)", "x) / np.bincount(parents)", "alike"),
    (
        "6.2",
        "ends.ravel(), np.repeat(values[count:] / 2, 2)",
        "ends[:, 0], values[count:], count",
        "exact test",
    ),
    ("6.2", " / 2, 2", ", 2", "twice over"),
    ("6.3", " / bell.sum()", "", "Normalise"),
    ("6.3", "2 * sigma", "sigma", "too narrow"),
    ("6.3", "-(distances", "(distances", "minus sign"),
    ("3.3", "np.cos", "np.sin", "30° and at 150°"),
    ("12.1", "[3, 1, 2]", "[1, 2, 3]", "order of the harmonics"),
    ("12.1", " / np.linalg.norm(towards)", "", "length 1"),
    ("12.2", "D @", "D.T @", "opposite way"),
    ("12.3", "np.sum(", "np.mean(", "mean over the orders"),
    ("12.3", "] ** 2)", "]) ** 2", "Square first"),
    ("13.1", "(omega * x)", "x", "alike"),
    ("13.1", "np.clip(points @ points.T, -1, 1)", "1.1 * points @ points.T", "NaN"),
    ("13.2", "2 * np.arange(len(gains)) + 1", "len(gains)", "not equally long"),
    ("14.1", "so3.nn.AreaMean(2)", "nn.Flatten(), nn.Linear(162 * 16, 16)", "each node"),
    ("14.1", "*layers", "nn.Linear(1, 16), nn.GELU(), so3.nn.AreaMean(3)", "blind"),
    ("14.2", ".imag", ".real", "left from right"),
    ("14.2", "np.conj(a)", "a", "changes with the gauge"),
    ("15.1", "T.inv()", "T", "twice"),
    ("15.2", "[:, 0]", "[:, 2]", "least"),
    ("15.2", "[:, 0]", "[0]", "columns"),
]
IN_THE_OTHER_LIBRARY = [
    (gauge_pooling.survivors, lambda order, n: torch.arange(0, order + 1, n)),
    (
        gauge_pooling.pool,
        lambda g, a, n: torch.stack([g(a - 2 * torch.pi * r / n) for r in range(n)]).mean(0),
    ),
    (gauges.opening, lambda alpha, beta: torch.cos(alpha - beta)),
    (gauges.direction, lambda p, q: torch.nn.functional.normalize(q - q.dot(p) * p, dim=0)),
    (pictures.integral, lambda values, weights: 4 * torch.pi * torch.mean(values * weights)),
    (harmonics.turn, lambda c, blocks: torch.block_diag(*blocks) @ c),
    (
        attention.attention_weights,
        lambda s, row, w: softmax(np.where(row < 0, -np.inf, s + np.log(w[row].copy()))),
    ),
]


@cache
def lesson(number):
    notebook, names = jupytext.read(next(course.NOTEBOOKS.glob(f"{number:02}*.py"))), {}
    exec(tagged(notebook, "setup")[0].source, names)
    return names, [cell.source for cell in tagged(notebook, "exercise")]


@pytest.mark.parametrize(("exercise", "right", "wrong", "explanation"), MISTAKES)
def test_a_mistake_is_explained(exercise, right, wrong, explanation):
    number, position = map(int, exercise.split("."))
    names, exercises = lesson(number)
    assert right in exercises[position - 1]
    result = verdict(exercises[position - 1].replace(right, wrong), names)
    assert result.status == "wrong" and explanation in result.message


@pytest.mark.parametrize(
    ("answer", "explanation"),
    [
        (lambda values, weights: None, "`return`"),
        (lambda values, weights: "one", "not a str"),
        (lambda values, weights: values, "a single number"),
        (lambda values, weights: float("nan"), "NaN"),
        (lambda values, weights: values.summ(), "AttributeError"),
    ],
)
def test_a_broken_answer_gets_a_verdict_not_a_traceback(answer, explanation):
    result = pictures.integral(answer)
    assert not result and explanation in result.message


@pytest.mark.parametrize(("check", "answer"), IN_THE_OTHER_LIBRARY)
def test_numpy_and_torch_are_both_right(check, answer):
    assert check(answer).status == "right"


def test_an_error_message_stays_text():
    assert "<img" not in pictures.integral(lambda values, weights: int("<img>"))._repr_html_()
