"""Lesson 8: the score, and its noise."""

from collections.abc import Callable
from typing import Any

import numpy as np

import so3uformer as so3

from .verdict import check, expect


@check("The diagonal is the intersection. Row sums and column sums give the union.")
def mean_iou(f: Callable[..., Any]) -> str:
    """Exercise 8.1: mIoU from a confusion matrix, over the classes in the truth or the prediction."""

    def by_library(confusion: np.ndarray) -> float:
        truth, predicted = (np.repeat(x.ravel(), confusion.ravel()) for x in np.indices(confusion.shape))
        return so3.mean_iou(predicted, truth, len(confusion))

    confusion = np.array([[50, 6, 4], [10, 20, 0], [1, 2, 7]])
    right, true, predicted = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    union, truth = true + predicted - right, by_library(confusion)
    mistakes = {
        "That is a fraction. Give it in percent.": truth / 100,
        "That is the share of nodes that are right. Score each class apart.": 100 * right.sum() / true.sum(),
        "That is mean recall. The union also holds the nodes wrongly given the class.": (
            100 * np.mean(right / true)
        ),
        "That is mean precision. The union also holds the nodes of the class that were missed.": (
            100 * np.mean(right / predicted)
        ),
        "The diagonal is in both the row and the column, so you count it twice.": (
            100 * np.mean(right / (true + predicted))
        ),
        "You add up the classes before dividing, so big ones dominate. Divide first.": (
            100 * right.sum() / union.sum()
        ),
    }
    hint = "For each class, divide the diagonal by row sum + column sum - diagonal. Then take the mean."
    expect(f(confusion.copy()), truth, hint, mistakes)

    padded = np.pad(confusion, (0, 1))
    with np.errstate(invalid="ignore"):
        answer = f(padded.copy())
    expect(answer, truth, "A class that is in neither the truth nor the prediction must be left out.")
    padded[0, 3] = 1
    hint = "A class that is predicted, but is not in the truth, has an IoU of 0 and does count."
    expect(f(padded.copy()), by_library(padded), hint)
    return (
        f"Beware of small test sets: here one stray node of an absent class takes the mIoU from {truth:.0f} "
        f"to {by_library(padded):.0f}."
    )


@check("scores.var takes an axis and a ddof.")
def seed_noise(f: Callable[..., Any]) -> str:
    """Exercise 8.2: the pooled standard deviation between seeds."""
    scores = np.array([[25.0, 26, 30], [61, 62, 60.5], [66, 64, 68], [70, 69, 70.5]])
    variances = scores.var(axis=1, ddof=1)
    mistakes = {
        "That is the variance. Take its square root.": variances.mean(),
        "You divide by the number of seeds. The mean came from the same runs: use ddof=1.": (
            np.sqrt(scores.var(axis=1).mean())
        ),
        "Average the variances, and take the root last.": np.sqrt(variances).mean(),
        "You measure the spread between designs. Luck is the spread within a row.": (
            np.sqrt(scores.var(axis=0, ddof=1).mean())
        ),
        "That is the spread of the whole table, designs and all. Take each row apart.": scores.std(ddof=1),
    }
    hint = "Take the variance along each row with ddof=1, then the mean of those, then the square root."
    expect(f(scores.copy()), np.sqrt(variances.mean()), hint, mistakes)
    return "The difference between two single runs has √2 times this spread. Distrust one under twice that."
