"""Up from a picture's straight edges, with nothing learned.

An edge lies on a great circle whose normal n is the picture's gradient there, and a vertical edge has
n·up = 0. This is the classical search for a vanishing point (Coughlan and Yuille), made continuous: no choice
in it jumps, so it keeps the mesh's symmetries to rounding.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from scipy.sparse import bsr_array
from torch import Tensor

from .. import geometry, ops
from . import mesh
from .layer import Layer, check_up

_FAINT = 0.15  # the squared slope, in normalised colours a node, at which an edge counts half
_NEAR = 0.02  # the squared sine within which an edge is too near a direction to be said to miss it
_VOTERS = 2000
_CANDIDATE_RANK = 3
_VOTE_WIDTH = 0.22  # the sine of the angle beyond which an edge does not point at a direction
_FIT_WIDTHS = (0.3, 0.25, 0.2, 0.15, 0.12, 0.1)
_JOINT_WIDTHS = (0.45, 0.4, 0.3, 0.25, 0.2, 0.14)
_EDGE_SAY, _ROUGH_SAY = 8.0, 16.0
_LEVEL = 0.15  # the sine of the angle by which another axis may miss being square to the first
_SAME_ANSWER = float(np.cos(np.radians(25)))
# The support that counts half at rank 7, where noise reaches 0.8. It halves with each rank less.
_ENOUGH = 1.3


class Edges(NamedTuple):
    """One for each node of the rank below the picture's."""

    normals: Float[Tensor, "batch edges 9"]
    """n·nᵀ, which does not depend on the sign of n."""
    points: Float[Tensor, "batch edges 9"]
    """p·pᵀ"""
    weights: Float[Tensor, "batch edges 1"]
    """From 0 to 1: how straight and how clear."""

    def segments(self) -> tuple[Float[Tensor, "batch edges 3"], Float[Tensor, "batch edges 3"]]:
        """Where each edge is, and the unit direction in which it runs, of either sign."""
        places = mesh.surface(geometry.rank_of(self.weights.shape[1])).tensor("points", self.weights)
        normals = torch.linalg.eigh(self.normals.unflatten(2, (3, 3))).eigenvectors[..., 2]
        return places.expand_as(normals), torch.linalg.cross(places.expand_as(normals), normals)

    def agreement(
        self, directions: Float[Tensor, "#batch n 3"], width: float
    ) -> Float[Tensor, "batch edges n"]:
        """1 where an edge points at a direction, down to 0 where it misses by an angle of sine `width`."""
        squares = _outer(directions).mT
        sine2 = (self.normals @ squares).div_((self.points @ squares).neg_().add_(1 + _NEAR))
        return sine2.mul_(-(width**-2)).add_(1).clamp_(min=0).square_()


class Vertical(Layer):
    """Sharpens a rough up, called as `layer(x, rough)` on normalised colours.

        1. Each of 642 directions c gets the share s(c) of the edges that point at it.
        2. P(c) ∝ s(c)^8 · exp(16·rough·c). The start is where over half of P lies, if it does anywhere.
        3. Reweighted least squares minimises Σ (n·up)² over the edges that agree.

    It returns that up, and a confidence from 0 to 1, which is 0 if two answers are equally good or too few
    edges fix the answer. Neither has a gradient. Nodes that are not `valid` make no edge.

    >>> up, confidence = Vertical(3)(torch.zeros(1, 642, 3), torch.tensor([[0.0, 0, 1]]))
    >>> round(float(up[0, 2]), 2), float(confidence)
    (1.0, 0.0)
    """

    axes: Float[Tensor, "edges 3 3"]
    area: Float[Tensor, " edges"]
    candidates: Float[Tensor, "2*half 3"]
    nearby: Float[Tensor, "2*half 2*half"]
    circles: Float[Tensor, "2*half 2*half"]

    def __init__(self, rank: int) -> None:
        pooling = _tensor_pooling(rank)
        super().__init__(rank, mesh.axes(rank - 1), mesh.surface(rank - 1), _candidates(), step=None)
        self.laplacian, self.gradient = map(ops.SparseMap, mesh.jet_parts(rank, count=2))
        self.pool = ops.SparseMap(pooling)

    @torch.no_grad()
    def forward(
        self,
        x: Float[Tensor, "batch nodes channels"],
        rough: Float[Tensor, "batch 3"],
        valid: Bool[Tensor, "batch nodes"] | None = None,
    ) -> tuple[Float[Tensor, "batch 3"], Float[Tensor, " batch"]]:
        self.check(x)
        check_up(rough, x.shape[0])
        with torch.autocast(x.device.type, enabled=False):
            return self.fit(self.edges(x, valid), rough.to(self.area.dtype))

    def fit(
        self, edges: Edges, rough: Float[Tensor, "batch 3"]
    ) -> tuple[Float[Tensor, "batch 3"], Float[Tensor, " batch"]]:
        """`forward`, for edges that are at hand."""
        start, majority = self._choose(self.votes(edges), rough)
        up = F.normalize(start, dim=1)[:, None]
        for width in self._widths(_FIT_WIDTHS):
            up = _refit(edges, up, width)
        sure = (5 * (majority - 0.5)).clamp(0, 1)
        return up[:, 0] * _fading(start), sure * self.sufficiency(edges, up[:, 0])

    def room_axes(self, edges: Edges, rough: Float[Tensor, "batch 3"]) -> Float[Tensor, "batch 3 3"]:
        """Three axes at right angles, fitted together, of which the first is near `rough`.

        Level edges then help to fix up too, which matters on a coarse mesh. The axes are zero for a picture
        that is symmetric.
        """
        votes = self.votes(edges)
        # A room's axis has more axes on the circle across it, and a chance peak has none.
        across = ((votes - votes.amax(dim=1, keepdim=True)) / 2).exp() @ self.circles
        start, _ = self._choose(votes + 2 * across.log(), rough / 2)
        first = F.normalize(start, dim=1)
        axes = torch.cat([first[:, None], self.across(votes, first)], dim=1)
        for width in self._widths(_JOINT_WIDTHS):
            axes = _turn_together(edges, axes, width)
        return axes * _fading(start)[:, None]

    def _widths(self, widths: tuple[float, ...]) -> list[float]:
        """Those for rank 7. A coarser mesh's edges are less exact, so there they stop sooner."""
        least = min(widths[0], widths[-1] * 1.6 ** (7 - self.rank))
        return [max(width, least) for width in widths[: max(self.rank, 2)]]

    def votes(self, edges: Edges) -> Float[Tensor, "batch 642"]:
        """Step 1, as the logarithm of s(c)^8."""
        best, which = edges.weights.topk(min(_VOTERS, len(self.area)), dim=1)
        normals, points = (part.gather(1, which.expand(-1, -1, 9)) for part in edges[:2])
        voters = Edges(normals, points, best - best[:, -1:])  # an edge that just gets in has no say
        votes = voters.weights.mT @ voters.agreement(self.candidates.chunk(2)[0][None], _VOTE_WIDTH)
        share = votes[:, 0] / (voters.weights.sum(dim=1) + 1e-3)
        return _EDGE_SAY * (share.repeat(1, 2) + 0.01).log()

    def across(
        self, votes: Float[Tensor, "batch 642"], axis: Float[Tensor, "batch 3"]
    ) -> Float[Tensor, "batch 2 3"]:
        """A room's other two axes, given one. Which is which, and their signs, mean nothing."""
        helper = torch.eye(3, dtype=axis.dtype, device=axis.device)[axis.abs().argmin(dim=1)]
        first = F.normalize(torch.linalg.cross(axis, helper), dim=1)
        frame = torch.stack([first, torch.linalg.cross(axis, first)], dim=1)
        x, y = (frame @ self.candidates.T).unbind(1)
        chances = (votes - ((axis @ self.candidates.T) / _LEVEL).square()).softmax(dim=1)
        # A quarter turn gives the same pair, so the mean is taken of four times the angle.
        real, imaginary = x * x - y * y, 2 * x * y
        fourfold = (chances * part for part in (2 * real * imaginary, real.square() - imaginary.square()))
        angle = torch.atan2(*(part.sum(dim=1) + 1e-20 for part in fourfold)) / 4
        cosine, sine = angle.cos(), angle.sin()
        return torch.stack([cosine, sine, -sine, cosine], dim=1).unflatten(1, (2, 2)) @ frame

    def sufficiency(self, edges: Edges, up: Float[Tensor, "batch 3"]) -> Float[Tensor, " batch"]:
        """From 0 to 1: whether the `support` is enough to trust."""
        return (self.support(edges, up) / (_ENOUGH * 2.0 ** (self.rank - 7)) - 0.5).clamp(0, 1)

    def edges(self, x: Float[Tensor, "batch nodes channels"], valid: Tensor | None = None) -> Edges:
        """From the structure tensor Σ g·gᵀ, over the channels and a coarse node's children."""
        xx, xy, yy = self._structure(x)
        strength = ((xx - yy).square() + 4 * xy.square() + 1e-20).sqrt()
        weights = (strength / (xx + yy + 1e-8)) ** 4 * strength / (strength + _FAINT) * self.area[:, None]
        if valid is not None:
            border = self._structure(~valid[..., None])
            weights = weights * (border[0] + border[2] < 1e-9)
        # n·nᵀ projects onto the tensor's larger eigenvector.
        first, second, points = self.axes.unbind(1)
        cosine, sine = (xx - yy) / strength, 2 * xy / strength
        normals = (1 + cosine) * _outer(first) + (1 - cosine) * _outer(second)
        normals = normals + sine * (_outer(first + second) - _outer(first - second)) / 2
        return Edges(normals / 2, _outer(points).expand_as(normals), weights)

    def _structure(self, x: Tensor) -> tuple[Tensor, ...]:
        x = self.to_curve(x.to(self.area.dtype))
        gx, gy = self.gradient(x + 0.25 * self.laplacian(x)).unflatten(1, (-1, 2)).unbind(2)
        products = torch.stack([gx * gx, gx * gy, gy * gy], dim=2) @ torch.ones_like(x[0, 0])
        return self.pool(products.flatten(1)[..., None]).unflatten(1, (-1, 3)).unbind(2)

    @staticmethod
    def support(edges: Edges, up: Float[Tensor, "batch 3"]) -> Float[Tensor, " batch"]:
        """How well the edges fix `up` in the direction in which they fix it least, beyond what chance gives.

        One long edge, such as a horizon, agrees with a whole circle of answers, and so supports none.
        """
        width = _FIT_WIDTHS[-1]
        chance = 16 * width / (15 * np.pi)  # the mean agreement of an edge at a random angle
        moments = _moments(edges, edges.agreement(up[:, None], width) - chance)[:, 0]
        across = torch.eye(3, dtype=up.dtype, device=up.device) - _outer(up).unflatten(1, (3, 3))
        level = across @ moments @ across
        trace, squares = (level * across).sum(dim=(1, 2)), level.square().sum(dim=(1, 2))
        least = (trace - (2 * squares - trace.square()).clamp(min=0).sqrt()) / 2
        return least / (edges.weights.square().sum(dim=(1, 2)) + 1).sqrt()

    def _choose(
        self, votes: Tensor, rough: Tensor
    ) -> tuple[Float[Tensor, "batch 3"], Float[Tensor, " batch"]]:
        """The start, which is `rough` if no answer has a majority, and the best answer's share of P."""
        chances = votes + _ROUGH_SAY * rough @ self.candidates.T
        chances = chances.softmax(dim=1)
        near = chances @ self.nearby
        start = ((near - 0.5).clamp(min=0) * chances) @ self.candidates + 0.01 * rough
        return start, near.amax(dim=1)


def _outer(v: Float[Tensor, "*shape 3"]) -> Float[Tensor, "*shape 9"]:
    return (v[..., :, None] * v[..., None, :]).flatten(-2)


def _fading(start: Float[Tensor, "batch 3"]) -> Float[Tensor, "batch 1"]:
    """1, but about 0 for the start that a symmetric picture gives, which is only rounding."""
    length = start.norm(dim=1, keepdim=True)
    return length * (length.square() + 1e-6).rsqrt()


def _moments(edges: Edges, agreement: Float[Tensor, "batch edges n"]) -> Float[Tensor, "batch n 3 3"]:
    return ((edges.weights * agreement).mT @ edges.normals).unflatten(2, (3, 3))


def _refit(edges: Edges, up: Float[Tensor, "batch n 3"], width: float) -> Float[Tensor, "batch n 3"]:
    """A step of inverse iteration towards the least eigenvector of Σ w·n·nᵀ. With no edges, up stays."""
    moments = _moments(edges, edges.agreement(up, width))
    moments = moments + _damping(edges)[..., None] * torch.eye(3, dtype=up.dtype, device=up.device)
    return F.normalize((_adjugate(moments) * up[:, :, None]).sum(dim=3), dim=2)


def _turn_together(
    edges: Edges, axes: Float[Tensor, "batch 3 3"], width: float
) -> Float[Tensor, "batch 3 3"]:
    """A Gauss-Newton step for the small rotation ω that minimises Σ w·(n·(a + ω×a))², over the axes a."""
    moments, eye = (
        _moments(edges, edges.agreement(axes, width)),
        torch.eye(3, dtype=axes.dtype, device=axes.device),
    )
    slopes = torch.linalg.cross(eye[None, None], axes[:, :, None])  # of an axis, with each part of ω
    curvature = (slopes @ moments @ slopes.mT).sum(dim=1) + _damping(edges) * eye
    gradient, adjugate = (slopes @ moments @ axes[..., None]).sum(dim=1), _adjugate(curvature)
    omega = -(adjugate @ gradient).mT / (adjugate[:, :1] @ curvature[..., :1])
    return F.normalize(axes + torch.linalg.cross(omega, axes), dim=2)


def _damping(edges: Edges) -> Float[Tensor, "batch 1 1"]:
    return 1e-3 * edges.weights.sum(dim=1, keepdim=True) + 1e-2


def _adjugate(symmetric: Float[Tensor, "*shape 3 3"]) -> Float[Tensor, "*shape 3 3"]:
    """The inverse times the determinant. Unlike `torch.linalg`, it exports, and never stalls a GPU."""
    return torch.linalg.cross(symmetric.roll(-1, -2), symmetric.roll(-2, -2))


@ops.shared
def _candidates() -> ops.Arrays:
    """Half of them and then their opposites, which get the same votes."""
    points = geometry.icosphere(_CANDIDATE_RANK).shared_points
    half = points[points @ [1, np.e, np.pi] > 0]
    both = np.concatenate([half, -half])
    cosines = both @ both.T
    nearby, circles = (
        (3 * (cosines - _SAME_ANSWER) / (1 - _SAME_ANSWER)).clip(0, 1),
        np.exp(-((cosines / 0.1) ** 2).clip(max=30)),
    )
    return ops.Arrays(candidates=both, nearby=nearby, circles=circles / circles.sum(axis=0))


@ops.shared
def _tensor_pooling(rank: int) -> ops.Arrays:
    """Pools the (xx, xy, yy) of a symmetric tensor, each carried from a child's frame into its parent's."""
    fine = geometry.icosphere(rank)
    pool = geometry.symmetric_pool(rank)[fine.coarser.curve_order][:, fine.curve_order]
    parents = np.repeat(np.arange(pool.shape[0]), np.diff(pool.indptr))
    carry = mesh.surface(rank - 1)["frames"][parents] @ mesh.surface(rank)["frames"][pool.indices].mT
    (a, b), (c, d) = carry.transpose(1, 2, 0)
    blocks = np.array([[a * a, 2 * a * b, b * b], [a * c, a * d + b * c, b * d], [c * c, 2 * c * d, d * d]])
    return ops.sparse_tables(
        bsr_array(((blocks * pool.data).transpose(2, 0, 1), pool.indices, pool.indptr)).tocsr()
    )
