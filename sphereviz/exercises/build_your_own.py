"""Lesson 14: an invariant network, and a number that tells left from right."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import so3uformer as so3

from .verdict import Wrong, check, expect, numbers


@check("An nn.Sequential will do: a SteeredConv, any other layers, an AreaMean at their rank, and a Linear.")
def classifier(answer: Callable[[], Any]) -> str:
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        if not isinstance(module := answer(), torch.nn.Module):
            raise Wrong(f"Return the module itself, not a {type(module).__name__}.")
        x = so3.Digits(split="test", rank=3).batch(range(2)).rgb
        logits = numbers(module.eval()(x), (2, 10))
        try:
            so3.assert_equivariant(module, x, output="invariant", mirrors=False)
        except AssertionError:
            raise Wrong(
                "Turning the digit changes your answer. Does some layer have a weight for each node?"
            ) from None
        # Nodes of equal area trade their ink, which only a network that reads shape can notice.
        by_area = np.lexsort((np.random.default_rng(0).random(642), so3.icosphere(3).area_weights.round(9)))
        shuffled = torch.empty_like(x)
        shuffled[:, np.argsort(so3.icosphere(3).area_weights.round(9), kind="stable")] = x[:, by_area]
        if np.allclose(numbers(module(shuffled), (2, 10)), logits, atol=1e-5):
            raise Wrong(
                "It is invariant, but blind: scattered ink gets the same answer. Let nodes see neighbours."
            )
    return "It is invariant for any weights, and sees shape. Train it with `fit`, below."


@check("The gauge cancels in conj(a)·b. What does a mirror do to that product's two parts?")
def handedness(answer: Callable[[np.ndarray, np.ndarray], Any]) -> str:
    rng = np.random.default_rng(0)
    (a, b), turn = rng.normal(size=(2, 20, 2)) @ np.array([1, 1j]), np.exp(-1j * rng.uniform(0, 6, 20))
    given = numbers(answer(a.copy(), b.copy()), (20,))
    if np.iscomplexobj(given):
        raise Wrong("Your result is complex. Take one of its two parts.")
    expect(answer(a * turn, b * turn), given, "Your number changes with the gauge. Conjugate one of the two.")
    mirrored = numbers(answer(a.conj(), b.conj()), (20,))
    if np.allclose(mirrored, given):
        raise Wrong("That ignores the gauge, but a mirror too. A dot product cannot tell left from right.")
    expect(mirrored, -given, "A mirror changes your number, but should only flip its sign.")
    return "It says on which side of a the arrow b lies. SteeredConv adds such terms with mirror=False."
