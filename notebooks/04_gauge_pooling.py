# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 4. Gauge pooling
#
# **If you average a directional filter over the choice of 0°, how much direction is left?**
#
# By the end you can:
#
# - write a position bias as a Fourier series in the angle, and pool it over gauges (Eq. 13);
# - say exactly which terms survive the pooling;
# - find out, by computing it, how much of the published bias can affect the network.
#
# *About 35 minutes.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np
import torch

import so3uformer as so3
import sphereviz
from so3uformer import geometry
from sphereviz.exercises import gauge_pooling as check

# %% [markdown]
# ## A filter in polar coordinates
#
# In attention, each node gives every neighbour a score, and listens most to those that score highest. Lesson
# 5 builds it in full. Here we need just one part of the score, the **position bias** $b_{ij}$: a learned
# preference for *where* the neighbour is, whatever it shows. It plays the part of a convolution's kernel.
#
# Lesson 3 gave each neighbour a distance $\delta$ and an angle $\alpha$. Any pattern in the angle repeats
# after a full turn, so it can be built from the waves $\cos m\alpha$ and $\sin m\alpha$. The whole number $m$
# is the **mode**. Each disc below is a tangent plane, with the node at its centre.

# %%
alpha, radius = np.meshgrid(np.linspace(-np.pi, np.pi, 181), np.linspace(0, 1, 25))


def discs(patterns):
    """Draws each pattern over (radius, alpha): red is positive and blue is negative."""
    size, polar = (1.6 * len(patterns), 1.8), {"projection": "polar"}
    _, axes = plt.subplots(1, len(patterns), figsize=size, subplot_kw=polar, layout="constrained")
    for ax, (title, values) in zip(axes, patterns.items(), strict=True):
        ax.pcolormesh(alpha, radius, values, cmap="RdBu_r", vmin=-1, vmax=1, shading="gouraud")
        ax.set(title=title, xticks=[], yticks=[])
    plt.show()


discs({f"m = {m}": np.cos(m * alpha) * np.sin(np.pi * radius) for m in (0, 1, 2, 3, 6)})

# %% [markdown]
# Mode 0 knows only distance. Mode 1 prefers one side to the other, like an edge detector. Mode 2 prefers one
# axis, like a line detector. The paper adds up the modes as far as an **order** $M$, with learned amounts
# $A_m$ and $B_m$ that vary with distance:
#
# $$g(\delta, \alpha) = \sum_{m=0}^{M} A_m(\delta)\cos m\alpha + B_m(\delta)\sin m\alpha$$
#
# But $\alpha$ is measured from an arbitrary anchor, so $g$ points a different way at every node. The paper's
# remedy is **gauge pooling**. Evaluate $g$ in six gauges, 60° apart, do that for each of the $F$ anchors, and
# take the mean:
#
# $$
# b_{ij} = \frac{1}{6F}\sum_{f=1}^{F}\sum_{r=0}^{5} g\Big(\delta_{ij},\ \alpha_{ij,f} - \frac{2\pi r}{6}\Big)
# \qquad \text{(Eq. 13)}
# $$
#
# The published model has $M = 2$.
#
# > **Predict.** Mix modes 0, 1 and 2 into a lopsided pattern. Imagine six copies of it, each turned 60°
# > further, laid on top of each other. What does their mean look like?
# >
# > <details><summary>A flower with six petals</summary>✗ No. Go on, and see.</details>
# > <details><summary>A fainter copy of the pattern</summary>✗ No. Go on, and see.</details>
# > <details><summary>A plain ring</summary>✓ Yes.</details>


# %%
def pattern(alpha):
    return (0.3 + 0.5 * np.cos(alpha - 1) + 0.4 * np.sin(2 * alpha)) * np.sin(np.pi * radius)


copies = np.array([pattern(alpha - 2 * np.pi * r / 6) for r in range(6)])
mean = copies.mean(axis=0)

discs({"the pattern": copies[0], "turned by 60°": copies[1], "by 120°, …": copies[2], "mean of six": mean})

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert np.ptp(mean, axis=1).max() < 1e-12, "nothing should vary round a circle"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# A plain ring. The angle has not been softened: it has gone, to the last digit.
#
# </details>

# %% [markdown]
# ## Which modes survive
#
# Think of $\cos m\alpha$ as the shadow of a clock hand at angle $m\alpha$. Turning the gauge by 60° moves
# that hand by $m \times 60°$. For $m = 1$ the six hands point evenly round the dial and cancel. For $m = 2$
# they visit three evenly spaced places twice, and cancel again. They can only add up if each step is a whole
# number of turns, so that all six coincide. With $n$ rotations in place of six,
#
# $$
# \frac1n\sum_{r=0}^{n-1}\cos m\Big(\alpha - \frac{2\pi r}{n}\Big) = \cos m\alpha \ \text{ if } n
# \text{ divides } m, \text{ and } 0 \text{ otherwise,}
# $$
#
# and likewise for the sine.

# %% tags=["nbval-check-output"]
for m in range(8):
    hands = np.exp(1j * m * 2 * np.pi * np.arange(6) / 6)
    assert np.isclose(abs(hands.mean()), m % 6 == 0), "only multiples of 6 should survive"
    print(f"mode {m}: hands at {m * 60 * np.arange(6) % 360}, mean length {abs(hands.mean()):.0f}")

# %% [markdown]
# After mode 0, the first to survive is mode 6. The published series stops at 2. So Eq. 13, with its anchors,
# angles and Fourier terms, comes to
#
# $$b_{ij} = A_0(\delta_{ij}).$$
#
# **The published bias is purely radial.** The paper does remark that modes "can cancel exactly", depending on
# $M$. It does not say that at the released setting every angular mode does.
#
# Try it in the explorer. Turn the **Gauge dial** and watch the green line, then press **No pooling** and
# **M = 6**.

# %%
gauge = sphereviz.gauge()
gauge

# %% [markdown]
# ### Exercise 4.1: pool a function
#
# Average any function of the angle over `n` evenly spaced gauges.


# %% tags=["exercise", "nbval-check-output"]
def pool(g, alpha, n):
    """A function of angles, angles (K,) in radians and a count -> (K,)."""
    # BEGIN SOLUTION
    return np.mean([g(alpha - 2 * np.pi * r / n) for r in range(n)], axis=0)
    # END SOLUTION


check.pool(pool)

# %% [markdown]
# ## Could training bring the angles back?
#
# A claim like this deserves a test that does not rest on our algebra. So here is Eq. 13 as printed, with
# nothing cancelled by hand, on the real angles of a mesh. For now $A_m$ and $B_m$ are the same at every
# distance.

# %%
sphere = so3.icosphere(3)
angles = torch.tensor(geometry.tangent_angles(sphere), dtype=torch.float32)  # (nodes, neighbours, anchors)


def equation_13(A, B):
    """A (M + 1,), B (M + 1,) -> the bias (nodes, neighbours)."""
    turned = angles[..., None] - 2 * torch.pi * torch.arange(6) / 6
    g = sum(A[m] * torch.cos(m * turned) + B[m] * torch.sin(m * turned) for m in range(len(A)))
    return g.mean(dim=(-2, -1))  # over the anchors and the six rotations


# %% [markdown]
# > **Predict.** We send the gradient of an arbitrary loss back through it, with $M = 6$. Which of $A_0,
# > \dots, A_6$ receive any?
# >
# > <details><summary>All seven</summary>✗ No. Go on, and see.</details>
# > <details><summary>Only the first</summary>✗ No. Go on, and see.</details>
# > <details><summary>The first and the last</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
torch.manual_seed(0)
A, B = torch.randn(7, requires_grad=True), torch.randn(7)
bias = equation_13(A, B)
(bias - torch.randn_like(bias)).square().mean().backward()

share = A.grad.abs() / A.grad.abs().max()
for m in range(7):
    print(f"A_{m}:", "learns" if share[m] > 1e-5 else "gets only rounding error")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert share[1:6].max() < 1e-5 < min(share[0], share[6]), "only modes 0 and 6 should get a gradient"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Modes 1 to 5 do not affect the output, so no loss can teach them anything.
#
# </details>

# %% [markdown]
# The library's `so3.gauge_bias` leaves the modes that cancel out of the sum, and gives the same numbers.

# %%
one_bin = A.detach()[None, :, None], B[None, :, None]  # (heads, modes, distance bins)
library = so3.gauge_bias(*one_bin, np.zeros(angles.shape[:2]), angles.numpy())[..., 0]
assert torch.allclose(library, bias, atol=1e-4), "the library should agree with Eq. 13"

# %% [markdown]
# Now the trained models. A network is a stack of **blocks**, and each block runs several attentions side by
# side, its **heads**, each with a bias of its own. We take one head of each model, and plot its bias against
# distance, for every neighbour of every node. A radial bias must fall on a single curve.

# %%
_, axes = plt.subplots(1, 2, figsize=(8, 2.7), layout="constrained")
spread = {}
for ax, name in zip(axes, ("baseline", "paper"), strict=True):
    model = so3.load(name)
    blank = np.zeros((len(so3.icosphere(model.config.rank)), 3), np.float32)  # the bias ignores the picture
    terms = so3.trace(model, blank).attention("encoder2.0")
    points, real = so3.icosphere(terms.rank).points, terms.neighbours >= 0
    delta, b = so3.geodesic_distance(points[:, None], points[terms.neighbours])[real], terms.bias[:, 0][real]
    spread[name] = max(np.ptp(b[delta.round(6) == d]) for d in np.unique(delta.round(6)))
    ax.plot(np.degrees(delta), b, ".", color=sphereviz.COLOURS[name], markersize=2)
    ax.set(title=name, xlabel="distance δ, degrees", ylabel="bias")
plt.show()
assert spread["paper"] < 1e-3 and spread["baseline"] > 0.1, (
    "only the baseline should tell equally far neighbours apart"
)

# %% [markdown]
# The baseline gives equally distant neighbours very different scores, because it knows which of them lies to
# the north. The paper's model cannot tell them apart.
#
# ## Would a higher order help?
#
# With $M = 6$, one angular mode gets through.
#
# > **Predict.** Is the bias then still independent of the gauge?
# >
# > <details><summary>Yes, under any turn</summary>✗ No. Go on, and see.</details>
# > <details><summary>Under a turn of 60°, but not of 30°</summary>✓ Yes.</details>
# > <details><summary>Under neither</summary>✗ No. Go on, and see.</details>

# %% tags=["nbval-check-output"]
moves = {}
for order in (2, 6):
    gauge.set(page="bias", order=order, pooled=6, dial=0)
    before = gauge.bias
    for dial in (60, 30):
        gauge.set(dial=dial)
        moved = moves[order, dial] = not np.allclose(gauge.bias, before)
        print(f"M = {order}, gauge turned by {dial}°: the bias {'moves' if moved else 'stays'}")
gauge.set(order=2, dial=0)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert [case for case in moves if moves[case]] == [(6, 30)], "only mode 6 should feel a turn of 30°"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Pooling over six rotations protects against those six only. A camera can turn by any angle, so mode 6 brings
# back a dependence on the mesh, and all it offers in return is a six-petalled pattern that still cannot tell
# left from right.
#
# </details>

# %% [markdown]
# Could any setting see direction, and not the gauge? If $g(\delta, \alpha - \gamma) = g(\delta, \alpha)$ for
# *every* turn $\gamma$, then choosing $\gamma = \alpha$ gives $g(\delta, \alpha) = g(\delta, 0)$. **A fixed
# bias that ignores the gauge must ignore direction.** The way out is a bias that is not fixed, but takes its
# 0° from the picture. That is lesson 9.
#
# None of this makes the paper's change useless. In its Table 1, replacing the baseline's bias with this one
# raises the score under rotation from 65.20 to 69.72 mIoU. But the gain cannot come from encoding angles
# better. What the change does is take away north.
#
# ### Exercise 4.2: the survivors
#
# List the modes from 0 to `order` that survive pooling over `n` rotations.


# %% tags=["exercise", "nbval-check-output"]
def survivors(order, n):
    """M and the number of pooled rotations -> a list of modes."""
    # BEGIN SOLUTION
    return list(range(0, order + 1, n))
    # END SOLUTION


check.survivors(survivors)

# %% [markdown]
# ## How much of the distance is used?
#
# That leaves $A_0(\delta)$. It is stored as a table of $T = 32$ numbers, the **bins**, spread evenly over all
# the distances on a sphere, from 0 to $\pi$. A distance falls at position $t$ in the table, and is read off
# between the bins on either side:
#
# $$
# t = \frac{\delta}{\pi}(T - 1), \qquad t_0 = \lfloor t\rfloor, \qquad t_1 = \min(t_0 + 1, T - 1), \qquad
# \eta = t - t_0 \qquad \text{(Eqs. 10, 11)}
# $$
#
# $$A_0(\delta) = (1 - \eta)\,A_0[t_0] + \eta\,A_0[t_1] \qquad \text{(Eq. 12)}$$
#
# (The paper writes these with the letters B and b, which we have used already.)
#
# > **Predict.** The paper's network works at ranks 6 down to 2, and a node sees two edges away. How many of
# > the 32 bins does it reach at rank 6?
# >
# > <details><summary>Two</summary>✓ Yes.</details>
# > <details><summary>About eight</summary>✗ No. Go on, and see.</details>
# > <details><summary>Nearly all</summary>✗ No. Go on, and see.</details>

# %% tags=["nbval-check-output"]
used = {}
for rank in range(2, 7):
    points, neighbours = so3.icosphere(rank).points, so3.icosphere(rank).neighbours(rings=2)
    farthest = so3.geodesic_distance(points[:, None], points[neighbours])[neighbours >= 0].max()
    position = farthest / np.pi * 31
    used[rank] = int(np.ceil(position)) + 1
    print(f"rank {rank}: out to {np.degrees(farthest):4.1f}°, or t = {position:.2f}: {used[rank]} bins")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert used[6] == 2, "rank 6 should reach two bins"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Two. At rank 6 the whole neighbourhood fits between the first bin and the second, so the bias is a straight
# line in $\delta$. Attention ignores a constant added to every score, so only the slope of that line matters.
# Of the $2 \times 3 \times 32 = 192$ numbers that a head stores for $A$ and $B$, what acts at the finest rank
# is one difference: how much to prefer near neighbours to far ones.
#
# The `steered` model spreads its bins over the neighbourhood instead, so that it can treat the inner and
# outer rings freely at every rank.
#
# </details>

# %% [markdown]
# ### Exercise 4.3: read the table
#
# Write Eqs. 10 to 12 for one distance.


# %% tags=["exercise", "nbval-check-output"]
def look_up(table, delta):
    """table (T,) and a distance in radians, from 0 to π inclusive -> a number."""
    # BEGIN SOLUTION
    t = delta / np.pi * (len(table) - 1)
    below = int(t)
    above, eta = min(below + 1, len(table) - 1), t - below
    return (1 - eta) * table[below] + eta * table[above]
    # END SOLUTION


check.look_up(look_up)

# %% [markdown]
# ## What to remember
#
# - Pooling over $n$ rotations keeps the modes that are multiples of $n$, and erases the rest.
# - With $n = 6$ and $M = 2$ only mode 0 is left. The published bias is independent of the gauge because it is
#   blind to direction.
# - At the finest rank it uses two bins, and is a straight line in the distance.
# - To learn what a layer can express, write it out and look at its gradients.
#
# **Sources.** Eqs. 10 to 13 and Table 1 are from the paper (Zhu, Jiang and Fan, arXiv:2602.22867), whose
# scores are on Stanford2D3D. $M = 2$, $F = 3$ and $T = 32$ are the settings of the authors' released code.
# That kernels between scalar features must be isotropic is shown by de Haan, Weiler, Cohen and Welling,
# *Gauge Equivariant Mesh CNNs* (2021).
#
# Next: [5. Attention on the sphere](05_attention.ipynb)
