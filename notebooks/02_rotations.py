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
# # 2. Rotations
#
# **What does it mean for a function to respect rotations, and how do you test that on a mesh?**
#
# By the end you can:
#
# - rotate a field, and tell invariance from equivariance;
# - separate a function's own error from the error of resampling;
# - use the mesh's 120 symmetries as an exact test;
# - draw rotations uniformly, and say how the paper's test rotations differ.
#
# *About 40 minutes.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np

import so3uformer as so3
import sphereviz
from so3uformer import geometry
from so3uformer.geometry import filters
from sphereviz.exercises import rotations as check

# %% [markdown]
# ## Rotating a picture
#
# A rotation is a 3×3 matrix $R$ that keeps lengths and angles, $R^\top R = I$, and does not mirror, $\det R =
# 1$. It moves the point $p$ to $Rp$. The set of all rotations is called **SO(3)**. It is a **group**, which
# only means that one rotation after another is again a rotation, and that each can be undone: $R^{-1} =
# R^\top$.
#
# Three angles name any rotation. *Yaw* turns about the vertical $z$ axis, like a shake of the head. *Pitch*
# nods about $y$, and *roll* leans about $x$, the axis through the centre of the picture. The angles mean
# nothing without their order. `so3.yaw_pitch_roll` rolls first, then pitches, then yaws, always about the
# fixed axes: $R = R_z(\text{yaw})\,R_y(\text{pitch})\,R_x(\text{roll})$. In SciPy that is
# `Rotation.from_euler("ZYX", ...)`, with capitals. Its `"zyx"` is the opposite order.
#
# > **Predict.** Yaw by 90° and then roll by 90°. Now start again, and do the roll first. Is the result the
# > same?
# >
# > <details><summary>Yes</summary>✗ No. Go on, and see.</details>
# > <details><summary>No</summary>✓ Yes.</details>

# %%
photo = so3.read_panorama(so3.sample_panoramas()["hotel_room"]).rgb
yaw, roll = so3.yaw_pitch_roll(yaw=90), so3.yaw_pitch_roll(roll=90)

# As with matrices, the right-hand factor acts first.
turns = {"Yaw alone": yaw, "Yaw, then roll": roll * yaw, "Roll, then yaw": yaw * roll}
sphereviz.plot({name: so3.rotate_equirect(photo, turn) for name, turn in turns.items()})

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert not (roll * yaw).approx_equal(yaw * roll), "the two orders should differ"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Order matters, as it does not for shifts of a flat image. Notice too that yaw only slides the image
# sideways. The ceiling stays on top, so it is the easy case.
#
# </details>

# %% [markdown]
# To rotate a *field* $x$, ask where each value comes from. What arrives at $p$ set out from $R^{-1}p$:
#
# $$(R\,x)(p) = x(R^{-1}p).$$
#
# The inverse is there for the same reason that the graph of $f(t - 1)$ lies to the *right* of the graph of
# $f(t)$.
#
# ## Invariance and equivariance
#
# A function $f$ of a field can respect rotation in two ways.
#
# | | definition | in words | example |
# |---|---|---|---|
# | **invariant** | $f(Rx) = f(x)$ | the answer stays the same | is this a kitchen? |
# | **equivariant** | $f(Rx) = R\,f(x)$ | the answer turns with the picture | where is the door? |
#
# Segmentation must be equivariant. An invariant segmentation would leave the label "door" behind when the
# door moved.
#
# Equivariance has one property that makes it possible to design for: it survives stacking. If $f$ and $g$
# both have it, then $g(f(Rx)) = g(R\,f(x)) = R\,g(f(x))$. So we can build a deep network one equivariant
# layer at a time, and a single layer that lacks it can spoil the whole.
#
# The definition is also a test. There are two routes from $x$ to an answer, and the explorer takes both. Drag
# a globe to choose $R$, and pick a function in the **f** menu.
#
# > **Predict.** The menu starts with four simple filters. Which are equivariant?
# >
# > - *blur* averages each node with its surroundings;
# > - *edge strength* is how fast the brightness changes, in the steepest direction;
# > - *northward slope* is how fast it changes towards the north;
# > - *shade by latitude* darkens the south.
# >
# > <details><summary>Only blur</summary>✗ No. Go on, and see.</details>
# > <details><summary>Blur and edge strength</summary>✓ Yes.</details>
# > <details><summary>All but shade by latitude</summary>✗ No. Go on, and see.</details>
# > <details><summary>All four</summary>✗ No. Go on, and see.</details>

# %%
square = sphereviz.equivariance()
square

# %% [markdown]
# We measure the gap between the routes against the size of the answer, $\lVert f(Rx) - R\,f(x)\rVert \,/\,
# \lVert f(x)\rVert$.

# %% tags=["nbval-check-output"]
names = ["blur", "edge strength", "northward slope", "shade by latitude"]
results = {}
for name in names:
    square.set(function=name, scene="hotel_room", yaw=20, pitch=50, roll=10)
    results[name] = square.result
    print(f"{name:>17}: error {square.result.error:.2f}")
square.set(function="northward slope", scene="automatic")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert results["edge strength"].error > 0.05, "edge strength should show some error"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The last two fail, because each refers to the coordinates: one to the *direction* north, the other to the
# *position* of the poles. These are exactly the two ways in which the baseline network is tied to gravity.
#
# But edge strength mentions neither, and its error is far from zero. To see why, we have to look at the test
# itself.
#
# </details>

# %% [markdown]
# ## Rotating on a mesh loses something
#
# We only know $x$ at the nodes, and $R^{-1}p_i$ is hardly ever a node. The paper takes the nearest one, so
# that rotating is just indexing:
#
# $$
# (R\,x)_i = x_{\mathrm{idx}_i}, \qquad \mathrm{idx}_i = \underset{j}{\text{argmax}}\ p_j^\top R^{-1} p_i
# \qquad \text{(the index map of Eq. 18)}
# $$
#
# This is fast, and it works for labels, which cannot be averaged. But it is not a shuffle. Some nodes are
# read twice, and others not at all.
#
# > **Predict.** Does the share of nodes that are never read shrink on a finer mesh?
# >
# > <details><summary>Yes, it about halves with each rank</summary>✗ No. Go on, and see.</details>
# > <details><summary>No, it stays</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
turn = so3.yaw_pitch_roll(20, 50, 10)
for rank in (3, 4, 5, 6):
    index = so3.rotation_map(rank, turn)
    dropped = 1 - len(np.unique(index)) / len(index)
    print(f"rank {rank}: {dropped:.1%} of the nodes are never read")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert 0.05 < dropped < 0.10, "a fine mesh should still drop about one node in fourteen"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# It does not. Two grids at an angle fit equally badly at any scale.
#
# </details>

# %% [markdown]
# Each value also lands up to half a cell or so from where it should, and this jitter builds up. Below we turn
# the picture through a full circle, which should change nothing, in twelve steps.

# %%
x = so3.to_sphere(photo, 5)
stepped = x
for _ in range(12):
    stepped = so3.rotate_nodes(stepped, so3.yaw_pitch_roll(roll=30))

assert geometry.relative_error(stepped, x) > 0.03, "twelve resamplings should leave their mark"
sphereviz.plot({"Before": x, "After twelve turns of 30°": stepped})

# %% [markdown]
# So compose rotations as matrices, and resample only once.
#
# Jitter also explains the error of edge strength. It makes smooth edges ragged, and an edge detector reports
# that faithfully. Part of any measured error therefore belongs to the test. `so3.equivariance_error`
# estimates that part, the **resampling floor** (a lower limit, nothing to do with the room's floor), by
# repeating the test with "$R$, then $R^{-1}$" in place of $R$. The round trip jitters the picture but leaves
# it the same way up.

# %% tags=["nbval-check-output"]
for name, result in results.items():
    print(f"{name:>17}: error {result.error:.2f}, floor {result.floor:.2f}")

ratios = [result.error / result.floor for result in results.values()]
assert max(ratios[:2]) < 2.5 and min(ratios[2:]) > 5, (
    "two errors should be near their floors, and two far above"
)

# %% [markdown]
# An error near the floor may all be the mesh's fault. A large error, many times the floor, is the function's.
# Never report one without the other. The floor is only an estimate, and a deep network can sit at a few times
# it with no liking for any direction. For a clear verdict we need a better test, which comes after the
# exercises.
#
# ### Exercise 2.1: rotate a field
#
# Write the index map yourself, by brute force. For unit vectors, the nearest node is the one with the largest
# dot product. Remember that each *row* of `points` is a point.


# %% tags=["exercise", "nbval-check-output"]
def rotate(x, points, R):
    """x (L, C), points (L, 3), R (3, 3) -> the rotated field (L, C)."""
    # BEGIN SOLUTION
    sources = points @ R  # row i is R⁻¹ p_i
    return x[np.argmax(sources @ points.T, axis=1)]
    # END SOLUTION


check.rotate(rotate)

# %% [markdown]
# ### Exercise 2.2: the test
#
# Return the relative equivariance error of `f`, as defined above. `so3.rotate_nodes(x, R)` rotates a field.


# %% tags=["exercise", "nbval-check-output"]
def error(f, x, R):
    """A function of fields, a field (L, C) and a rotation -> a number."""
    # BEGIN SOLUTION
    gap = f(so3.rotate_nodes(x, R)) - so3.rotate_nodes(f(x), R)
    return np.linalg.norm(gap) / np.linalg.norm(f(x))
    # END SOLUTION


check.error(error)

# %% [markdown]
# ## The rotations that lose nothing
#
# A few rotations put every node exactly on another node. They are the rotations that map the icosahedron onto
# itself, and we can count them: a chosen corner can go to any of the 12 corners, and there the solid can sit
# in 5 ways. That makes 60. Combine each with a mirror and there are 120 **symmetries**, the same ones at
# every rank.

# %% tags=["nbval-check-output"]
sphere = so3.icosphere(5)
for symmetry in sphere.symmetries:
    index = so3.rotation_map(5, symmetry)
    assert np.allclose(sphere.points[index], sphere.points @ symmetry), "every node should land on a node"

mirrors = np.linalg.det(sphere.symmetries) < 0
print(f"{np.sum(~mirrors)} rotations and {np.sum(mirrors)} mirrored ones only shuffle the nodes")

# %% [markdown]
# For these the floor is zero, so the test is exact. An equivariant function must pass it to the last few
# digits, and any larger error is a real fault.
#
# > **Predict.** What happens to the error of edge strength now?
# >
# > <details><summary>It stays as it was</summary>✗ No. Go on, and see.</details>
# > <details><summary>It falls by about half</summary>✗ No. Go on, and see.</details>
# > <details><summary>It vanishes</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
exact = []
for f in (filters.blur, filters.edge_strength, filters.northward_slope, filters.shade_by_latitude):
    worst = max(so3.equivariance_error(f, x, symmetry).error for symmetry in sphere.symmetries[1::12])
    exact.append(worst < 1e-5)
    print(f"{f.__name__:>17}:", "exact, to rounding" if worst < 1e-5 else f"off by up to {worst:.1f}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert exact == [True, True, False, False], "only the first two filters should be exact"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Edge strength is cleared. This is the sharpest tool we have, and in lesson 6 it will find a fault in the
# paper's model.
#
# </details>

# %% [markdown]
# Passing is necessary, but it is not sufficient. The area weights of lesson 1 look the same after each of the
# 120 symmetries, so a function that multiplies by them passes, though it plainly depends on the mesh. Use
# both tests: the symmetries for exactness, and random rotations for everything in between.
#
# ## Test a function of your own
#
# Both tests take any function from a field to a field, in NumPy or torch. `so3.assert_equivariant` runs the
# exact one, and names a symmetry that fails. `sphereviz.equivariance` draws the other. Put your own idea in
# `mine`: ours takes the brightest of each node's neighbours.


# %% tags=["nbval-check-output"]
def mine(x):
    ring = so3.icosphere(5).neighbours(rings=1)  # (L, 7), with -1 where a node has only five neighbours
    return np.where(ring[..., None] >= 0, x[ring], -np.inf).max(axis=1)


try:
    so3.assert_equivariant(mine, x)
    print("It passes on all 120 symmetries.")
except AssertionError as failure:
    print(failure)

# %%
sphereviz.equivariance(mine)

# %% [markdown]
# Try `x[ring].max(axis=1)` in the last line of `mine`. It looks the same, but −1 then means the last node,
# and the exact test finds out.
#
# ## Drawing a rotation at random
#
# "At random" should mean that no orientation is favoured. One consequence is easy to check: the top of the
# picture should be equally likely to land anywhere on the sphere.
#
# The obvious recipe is to draw three angles, each uniformly. The paper's stress test does that, in SciPy's
# order `"zyx"`: first up to 360° about $z$, then up to 180° about $y$, and then up to 360° about $x$. (In
# another order the same ranges give another cloud.) The other recipe draws four Gaussian numbers and scales
# them to length 1. That gives a *unit quaternion*, a way of writing a rotation in which uniform on a sphere
# in four dimensions means uniform on SO(3).
#
# > **Predict.** Will the two clouds of "up" look alike?
# >
# > <details><summary>Yes, both are even</summary>✗ No. Go on, and see.</details>
# > <details><summary>No, the angles pile up at the top and the bottom</summary>✗ No. Go on, and
# > see.</details>
# > <details><summary>No, the angles pile up straight ahead</summary>✓ Yes.</details>

# %%
draws = {"Uniform on SO(3)": so3.random_rotations(4000), "Three uniform angles": so3.stress_rotations(4000)}
ups = {name: rotations.apply([0, 0, 1]) for name, rotations in draws.items()}

_, axes = plt.subplots(1, 2, figsize=(8, 2.4), subplot_kw={"projection": "mollweide"}, layout="constrained")
for ax, (name, up) in zip(axes, ups.items(), strict=True):
    phi, theta = geometry.spherical_angles(up)
    ax.plot(theta, np.pi / 2 - phi, ".", color="black", markersize=1)
    ax.set(title=name, xticks=[], yticks=[])
plt.show()

# %% tags=["nbval-check-output"]
for name, up in ups.items():
    ahead, behind = np.mean(up[:, 0] > np.cos(np.radians(20))), np.mean(up[:, 0] < 0)
    print(f"{name:>20}: up is within 20° of straight ahead {ahead:3.0%}, behind the camera {behind:3.0%}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert behind == 0 and ahead > 5 * np.mean(ups["Uniform on SO(3)"][:, 0] > np.cos(np.radians(20))), (
    "three uniform angles should crowd straight ahead"
)

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# These maps keep areas true, so a uniform draw gives an even cloud. The three angles pile up at one point,
# for the reason that pixels pile up at the poles: equal steps of angle are not equal areas. With this range
# of pitch, they also never tip the top of the picture backwards.
#
# </details>

# %% [markdown]
# The stress test is a hard test, and to an equivariant model the draw makes no difference. But any other
# model's score is an average over the rotations drawn, so say which draw you used. The library offers both.
# (For its training loss, the paper does use uniform quaternions.)
#
# ### Exercise 2.3: a fair tilt
#
# The *tilt* of a rotation is the angle between the old up and the new one, from 0 to $\pi$. Draw tilts as a
# uniform rotation would give them. Archimedes found what you need: slices of a sphere that are equally
# *thick* have equal areas.


# %% tags=["exercise", "nbval-check-output"]
def random_tilts(count, rng):
    """A number and a NumPy generator -> (count,) tilts in radians."""
    # BEGIN SOLUTION
    return np.arccos(rng.uniform(-1, 1, count))
    # END SOLUTION


check.random_tilts(random_tilts)

# %% [markdown]
# ## What to remember
#
# - Equivariant means $f(Rx) = R\,f(x)$. It survives stacking, and any use of latitude or north breaks it.
# - Rotating on a mesh jitters the values. Read an equivariance error beside its floor.
# - The 120 symmetries of the mesh have no floor, and give an exact test.
# - Uniform angles are not uniform rotations.
#
# **Sources.** The index map and the stress test are from sections 3.5 and 4.1 of the paper (Zhu, Jiang and
# Fan, arXiv:2602.22867). Equivariance as a rule for building networks is due to Cohen and Welling, *Group
# Equivariant Convolutional Networks* (2016). Showing the error beside an interpolation floor follows
# torch-harmonics.
#
# Next: [3. Tangent planes and gauges](03_gauges.ipynb)
