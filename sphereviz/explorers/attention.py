"""One head of one block at one node: what it attends to, and which term of Eq. 5 makes it so."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import torch
import traitlets
from scipy.spatial.transform import Rotation

import so3uformer as so3
from so3uformer.ops.reference import attention_weights

from ..controls import Choice, Control, Play, Toggle
from ..fields import Scalars
from ..frame import Frame, Globe
from ..marks import Arcs, Mark, Markers
from ..scenes import EYE_LEVEL, FIRST_ROOM, PICTURE_RANK, Scene
from ..state import grid
from .looking import BUNDLED, SceneExplorer

TERMS = {"content": "content", "bias": "position bias", "log_area": "log area", "steering": "steering"}
_DECADES = 4  # of the receptive field's colour bar
_START = 436  # a node near the middle of the starting view
_STORED_SPOTS = (1, 3, 8, 9, 0, 10)  # corners of the icosahedron, four in front and two behind
_LARGE, _SMALL = 215, 105


class _Pass:
    """One model's run on one turned scene."""

    def __init__(self, model: so3.Model, scene: Scene, rotation: Rotation) -> None:
        if not model.stands_alone or not any(isinstance(part, so3.nn.Attention) for part in model.modules()):
            raise ValueError(
                f"attention can be read from an SO3UFormer or a module that holds so3.nn.Attention, but not "
                f"from this {type(model).__name__}"
            )
        self.model, self.rotation = model, rotation
        self.input = model.prepare(scene.seen_by(model, rotation)[0])
        self.trace = so3.trace(model, self.input)
        self.ranks = self.trace.ranks
        self._terms: dict[str, so3.AttentionTerms] = {}

    def terms(self, block: str) -> so3.AttentionTerms:
        if block not in self._terms:
            self._terms = {block: self.trace.attention(block)}
        return self._terms[block]

    def node_at(self, point: np.ndarray, rank: int) -> int:
        """The node on which a point of the unturned scene has landed."""
        return int(so3.icosphere(rank).nearest(self.rotation.as_matrix() @ point))


class Attention(SceneExplorer):
    """What `attention` returns. `query`, `neighbours` and `weights` describe the frame on show."""

    title = "Where does a node look, and why?"
    hint = "Click the picture to choose a spot. Drag to turn the scene, and see whether the pattern follows."

    model = traitlets.Unicode()
    block = traitlets.Unicode()
    head = traitlets.CInt(0, min=0)
    node = traitlets.CInt(_START, min=0, max=10 * 4**PICTURE_RANK + 1)
    """A spot of the unturned scene, as a node of any rank. `query` is the block's node that it lands on."""
    content = traitlets.Bool(True)
    bias = traitlets.Bool(True)
    log_area = traitlets.Bool(True)
    steering = traitlets.Bool(True)

    query: int
    neighbours: np.ndarray
    weights: np.ndarray
    _pass_key: object = None
    _reach: tuple[tuple[object, ...], Scalars, Rotation] | None = None
    _layer: tuple[str, str] | None = None

    @property
    def _point(self) -> np.ndarray:
        return so3.icosphere(PICTURE_RANK).shared_points[self.node]

    def draw(self) -> Frame:
        terms = self._choose()
        self.query = self._pass.node_at(self._point, terms.rank)
        real = terms.neighbours[self.query] >= 0
        self.neighbours = terms.neighbours[self.query, real]
        parts = {name: getattr(terms, name)[self.query, self.head, real] for name in TERMS}
        logits = np.sum([part * getattr(self, name) for name, part in parts.items()], axis=0)
        self.weights = attention_weights(torch.tensor(logits), torch.tensor(self.neighbours)).numpy()

        sphere = so3.icosphere(terms.rank)
        spots = sphere.points[self.neighbours] @ self.rotation.as_matrix()  # in the scene's own frame
        zoom = 1 / np.sin(min(3 * sphere.spacing, 1.3))
        picture, here = self._shelf[self.scene].picture, Markers(self._point, "yellow", size=6, hollow=True)
        on_picture: dict[str, Any] = {"follows": True, "pick": "node", "height": _LARGE}
        return Frame(
            [
                [
                    Globe(picture, "Picture", marks=[Markers(spots[1:], size=1.5), here], **on_picture),
                    Globe(
                        picture,
                        "Attention, close up",
                        caption="The larger the disc, the more attention it gets",
                        marks=self._discs(spots),
                        view="globe",
                        focus=spots[0],
                        zoom=zoom,
                        **on_picture,
                    ),
                    self._receptive_field(),
                ],
                self._sum(parts, logits, sphere, zoom),
            ],
            self._controls(terms.weights.shape[1]),
            self._message(parts),
            unfinished=self._reach is None or self._reach[0] != (self._pass_key, self.node),
        )

    def refine(self) -> None:
        """The receptive field needs a backward pass, so it waits until the user pauses."""
        model = self._pass.model
        reach = so3.receptive_field(
            model, self._pass.input, self._pass.node_at(self._point, model.config.rank)
        )
        decades = np.log10(np.where(reach > 0, reach, np.nan) / (reach.max() or 1)).round(2)
        field = Scalars(decades, "log₁₀ influence", (-_DECADES, 0), "magma")
        self._reach = (self._pass_key, self.node), field, self.rotation

    def close(self) -> None:
        super().close()
        self._pass_key = None
        self.__dict__.pop("_pass", None)  # IPython keeps every cell's result, and a trace is large

    def export_states(self) -> Iterator[Mapping[str, Any]]:
        turns = [{name: self.state[name] for name in ("yaw", "pitch", "roll")}]
        turns += grid(yaw=[0], pitch=[0], roll=(0, 35, 180))
        switches = grid(**dict.fromkeys(TERMS, (True, False)))
        for name, model in self.models.items():
            seen = _Pass(model, self._shelf[self.scene], self.rotation)
            heads = {block: range(seen.terms(block).weights.shape[1]) for block in seen.ranks}
            blocks = [{"block": block, "head": head} for block in heads for head in heads[block]]
            here = [one for one in blocks if (one["block"], one["head"]) == (self.block, self.head)]
            # The receptive field is the slow part, so each spot and turn is visited once.
            for node, turn in product({self.node: 0} | dict.fromkeys(_STORED_SPOTS), turns):
                is_start = node == self.node and turn is turns[0]
                # Elsewhere, one term can be switched at a time.
                offered = switches if is_start else [{}, *({term: not self.state[term]} for term in TERMS)]
                more = [*blocks * is_start, *(a | b for a, b in product(here, offered))]
                yield from ({"model": name, "node": node, **turn, **one} for one in more)

    def _choose(self) -> so3.AttentionTerms:
        """Runs the model if need be, and keeps the block and head valid when the model or block changes."""
        self.model = self.model or list(self.models)[-1]
        if self.model not in self.models:
            raise ValueError(f"there is no model {self.model!r}; choose from: {', '.join(self.models)}")
        key = (self.model, self.scene, self.yaw, self.pitch, self.roll)
        if key != self._pass_key:
            self._pass = _Pass(self.models[self.model], self._shelf[self.scene], self.rotation)
            self._pass_key = key
        ranks, (last_model, last_block) = self._pass.ranks, self._layer or (self.model, self.block)
        if not self.block or (self.block not in ranks and self.model != last_model):
            self.block = min(reversed(ranks), key=lambda block: abs(ranks[block] - 3))
        terms = self._pass.terms(self.block)
        heads = terms.weights.shape[1]
        if self.head >= heads and (self.model, self.block) == (last_model, last_block):
            raise ValueError(f"{self.block} has heads 0 to {heads - 1}, so there is no head {self.head}")
        self.head, self._layer = min(self.head, heads - 1), (self.model, self.block)
        return terms

    def _discs(self, spots: np.ndarray) -> list[Mark]:
        strongest = int(self.weights.argmax())
        marks: list[Mark] = [
            Arcs(spots[0], spot, "yellow", width=0.5 + 5 * float(weight))
            for spot, weight in zip(spots[1:], self.weights[1:], strict=True)
            if weight > 0.02
        ]
        for j, (spot, weight) in enumerate(zip(spots, self.weights, strict=True)):
            label = [f"{weight:.0%}"] * (j == strongest)
            marks.append(Markers(spot, "yellow", label, max(1, 24 * float(weight) ** 0.5)))
        return [*marks, Markers(spots[0], size=max(6, 3 + 24 * float(self.weights[0]) ** 0.5), hollow=True)]

    def _receptive_field(self) -> Globe:
        waiting = Scalars(np.full(12, np.nan), "log₁₀ influence", (-_DECADES, 0), "magma"), self.rotation
        field, turned = waiting if self._reach is None else self._reach[1:]
        marks = [Markers(turned.as_matrix() @ self._point, "yellow", size=6, hollow=True)]
        title = "Receptive field of the whole network"
        return Globe(field, title, marks=marks, turned=turned, follows=True, height=_LARGE - 12)

    def _sum(self, parts: dict[str, np.ndarray], logits: np.ndarray, sphere: Any, zoom: float) -> list[Globe]:
        """Eq. 5 as a row of pictures. A softmax ignores constants, so each term is shown less its mean."""
        reach = max(float(np.abs(part - part.mean()).max()) for part in [*parts.values(), logits]) or 1.0

        def panel(title: str, values: Any, caption: str, **scale: Any) -> Globe:
            field = np.full(len(sphere), np.nan)
            field[self.neighbours] = values
            close_up: dict[str, Any] = {
                "view": "globe",
                "focus": sphere.points[self.query],
                "zoom": 1.1 * zoom,
            }
            place: dict[str, Any] = {"legend": bool(scale), "edges": "cells", "height": _SMALL, **close_up}
            return Globe(
                Scalars(field, **(scale or {"limits": (-reach, reach)})), title, caption=caption, **place
            )

        panels = []
        for (name, part), sign in zip(parts.items(), ("", "+ ", "+ ", "+ "), strict=True):
            absent = "switched off" if not getattr(self, name) else "" if part.any() else "zero in this model"
            values = np.nan if absent else part - part.mean()
            panels.append(panel(sign + TERMS[name], values, absent or f"spans {np.ptp(part):.2g}"))
        return [
            *panels,
            panel("= logit", logits - logits.mean(), "", limits=(-reach, reach)),
            panel("softmax → weight", self.weights, "", limits=(0, float(self.weights.max()))),
        ]

    def _controls(self, heads: int) -> list[list[Control]]:
        blocks = {f"{block} · rank {rank}": block for block, rank in self._pass.ranks.items()}
        choices = [Choice("model", "Model", list(self.models)), Choice("block", "Block", blocks)]
        return [
            [*choices, Choice("head", "Head", range(heads)), *self.scene_controls()],
            [Play(), *self.presets()[:3], *(Toggle(name, label) for name, label in TERMS.items())],
        ]

    def _message(self, parts: dict[str, np.ndarray]) -> str:
        spans = {name: float(np.ptp(part)) for name, part in parts.items() if getattr(self, name)}
        count, itself = len(self.weights), self.weights[0]
        if not any(spans.values()):
            return f"With no term to tell them apart, each of the {count} nodes gets the same weight."
        leader = TERMS[max(spans, key=spans.__getitem__)]
        return (
            f"Node {self.query} shares its attention among {count} nodes, and keeps {itself:.1%} for itself. "
            f"The {leader} term matters most here. Red raises a weight; blue lowers it."
        )


def attention(scene: Any = FIRST_ROOM, models: Any = BUNDLED, **state: Any) -> Attention:
    """Read a model's attention: the weights at a node, the terms of their logits, and the receptive field.

    Switching a term off changes these weights alone; the rest of the network runs as it was trained.

    Args:
        scene, models: As for `rotation`.
        state: Starting values of the traits `model`, `block`, `head`, `node`, `content`, `bias`, `log_area`,
            `steering`, `yaw`, `pitch` and `roll`.
    """
    return Attention(scene, models, **{"camera": EYE_LEVEL, **state})
