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
# # 1. Pictures on a sphere
#
# **How do you store a picture that has no edges, without favouring any part of it?**
#
# By the end you can:
#
# - say what a flat panorama distorts, and by how much;
# - put a picture on an icosphere, the mesh that the networks use;
# - add up a field on that mesh correctly, with the area weights of Eq. 1.
#
# *About 30 minutes.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np
import trimesh

import so3uformer as so3
import sphereviz
from so3uformer import geometry
from sphereviz.exercises import pictures as check

# %% [markdown]
# ## A panorama is a function of direction
#
# Here is a 360° photograph as the camera saves it, and then wrapped round a globe. Drag the globe to look at
# the top and the bottom.

# %%
photo = so3.read_panorama(so3.sample_panoramas()["hotel_room"]).rgb

plt.figure(figsize=(7, 3.7), layout="constrained")
plt.imshow(photo, extent=(-180, 180, 180, 0))
plt.xlabel("longitude θ, degrees")
plt.ylabel("polar angle φ, degrees")
plt.show()

# %%
sphereviz.show(photo, height=300)

# %% [markdown]
# The camera records one colour for each *direction*. A direction is a unit vector $p$, and the unit vectors
# form the sphere $S^2$, so a panorama is a function $x: S^2 \to \mathbb{R}^3$. We call any function on the
# sphere a **field**, whether it holds colours, labels or a network's features.
#
# The flat file is an **equirectangular** image. Its rows are evenly spaced in the angle $\varphi$ from
# straight up, and its columns in the longitude $\theta$. With $z$ pointing up,
#
# $$p = (\sin\varphi\cos\theta,\ \sin\varphi\sin\theta,\ \cos\varphi).$$
#
# The left and right edges are the same line on the globe. The whole top edge is a single point.
#
# > **Predict.** We paint equal round spots on the globe, at several latitudes. In the flat image, how many
# > pixels does the spot on the pole cover, beside one on the equator?
# >
# > <details><summary>Fewer</summary>✗ No. Go on, and see.</details>
# > <details><summary>As many</summary>✗ No. Go on, and see.</details>
# > <details><summary>Several times as many</summary>✓ Yes.</details>

# %%
directions = so3.pixel_directions(256)  # (256, 512, 3): the unit vector of each pixel
places = {"equator": (90, -135), "30° north": (60, -70), "60° north": (30, 40), "south pole": (180, 0)}
spots = {}
for name, (phi, theta) in places.items():
    centre = so3.yaw_pitch_roll(yaw=theta, pitch=phi).apply([0, 0, 1])
    spots[name] = so3.geodesic_distance(directions, centre) < np.radians(20)

painted = sum(number * spot for number, spot in enumerate(spots.values(), start=1))
colours = ["#e4e6ea", "blue", "green", "orange", "purple"]
sphereviz.plot(sphereviz.Labels(so3.to_sphere(painted, 7), ["", *spots], colours), title="Four equal spots")

# %% tags=["nbval-check-output"]
for name, spot in spots.items():
    print(f"{name:>10}: {spot.sum() / spots['equator'].sum():.1f} times the pixels")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert spots["south pole"].sum() > 5 * spots["equator"].sum(), "the polar spot should cover far more pixels"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Every row has the same number of pixels, but the circle that a row stands for has a circumference of
# $2\pi\sin\varphi$. So pixels crowd together towards the poles, and a pixel's true area is proportional to
# $\sin\varphi$.
#
# </details>

# %% [markdown]
# For a network this is worse than waste. When the camera tilts, an object moves to another latitude and
# *changes shape* in the image. A filter that has learned a window near the equator will not know it near a
# pole.

# %%
tilted = so3.rotate_equirect(photo, so3.yaw_pitch_roll(pitch=60))
sphereviz.plot({"Level": photo, "The same room, tilted by 60°": tilted})

# %% [markdown]
# ### Exercise 1.1: from a pixel to a direction
#
# An image has `height` rows and twice as many columns. $\varphi$ runs from 0 at the top edge to $\pi$ at the
# bottom edge, and $\theta$ from $-\pi$ at the left edge to $\pi$ at the right. Return the direction of the
# *centre* of a pixel.


# %% tags=["exercise", "nbval-check-output"]
def direction(row, column, height):
    """Three integers -> the unit vector (x, y, z)."""
    # BEGIN SOLUTION
    phi = (row + 0.5) / height * np.pi
    theta = (column + 0.5) / height * np.pi - np.pi
    return np.array([np.sin(phi) * np.cos(theta), np.sin(phi) * np.sin(theta), np.cos(phi)])
    # END SOLUTION


check.direction(direction)

# %% [markdown]
# ## The icosphere
#
# We want sample points that are spread evenly, with no poles. The most even arrangements are the corners of
# the regular solids, but there are only five of those, and none has more than 20 corners. So we start from
# the icosahedron, whose faces are triangles, and refine it:
#
# 1. Put a new node at the middle of every edge, which cuts each triangle into four.
# 2. Push the new nodes out to the sphere.
#
# After $r$ rounds we have the **icosphere** of **rank** $r$, with $L = 10 \cdot 4^r + 2$ nodes. The old nodes
# keep their numbers, so each rank begins with the nodes of the rank below.

# %%
meshes = {f"rank {rank}": so3.icosphere(rank).points / 2 + 0.5 for rank in range(4)}  # x, y, z as colour
sphereviz.show(meshes, edges="mesh", height=210)

# %% tags=["nbval-check-output"]
for rank in range(8):
    sphere = so3.icosphere(rank)
    assert len(sphere) == 10 * 4**rank + 2, "each round should make about four times the nodes"
    print(f"rank {rank}: {len(sphere):>7,} nodes, about {np.degrees(sphere.spacing):4.1f}° apart")
assert np.allclose(so3.icosphere(3).points, trimesh.creation.icosphere(3).vertices), (
    "trimesh should give the same nodes"
)

# %% [markdown]
# These are the meshes of the `trimesh` library, node for node. The paper's network reads rank 7. The bundled
# models read rank 6.
#
# On the mesh, a picture is an array of shape `(L, 3)`: a list of colours with no rows or columns.
# `so3.to_sphere` makes it. Where the image is finer than the mesh, it averages the pixels round each node
# first, so that thin lines do not come and go by luck.

# %%
fields = {f"rank {rank}": so3.to_sphere(photo, rank) for rank in (3, 4, 6)}
assert fields["rank 4"].shape == (2562, 3), "a picture is one colour for each node"
sphereviz.plot({name: sphereviz.Colours(x, smooth=False) for name, x in fields.items()}, view="globe")

# %% [markdown]
# > **Predict.** In a flat mesh of triangles, each node has six neighbours. Is that so on the icosphere?
# >
# > <details><summary>Yes, at every node</summary>✗ No. Go on, and see.</details>
# > <details><summary>No, at a fixed number of nodes</summary>✓ Yes.</details>
# > <details><summary>No, at more nodes with each rank</summary>✗ No. Go on, and see.</details>

# %% tags=["nbval-check-output"]
for rank in (1, 3, 5):
    neighbour_counts = np.bincount(so3.icosphere(rank).edges.ravel())
    fives, sixes = (neighbour_counts == 5).sum(), (neighbour_counts == 6).sum()
    print(f"rank {rank}: {fives} nodes with five neighbours, {sixes:,} with six")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert fives == 12 and fives + sixes == len(neighbour_counts), (
    "twelve nodes should have five, and the rest six"
)

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# There are always twelve: the corners of the icosahedron. No cleverer mesh avoids them. Euler's formula says
# that nodes − edges + faces = 2 for any mesh of a sphere. If every face is a triangle, it follows that the
# nodes fall short of six neighbours each by twelve in total. A football has twelve pentagons for the same
# reason.
#
# </details>

# %% [markdown]
# ## Nodes stand for unequal areas
#
# The mesh is not perfectly even. Give each node a third of every triangle that touches it, and call that area
# $\omega_i$. The paper scales these **area weights** to a mean of 1:
#
# $$
# \bar\omega = \frac{1}{L}\sum_{i=1}^{L}\omega_i, \qquad \omega_i \leftarrow \frac{\omega_i}{\bar\omega}
# \qquad \text{(Eq. 1)}
# $$
#
# > **Predict.** As the rank rises the triangles get smaller and flatter. Do the weights all approach 1?
# >
# > <details><summary>Yes</summary>✗ No. Go on, and see.</details>
# > <details><summary>No</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
for rank in (2, 4, 6):
    weights = so3.icosphere(rank).area_weights
    print(f"rank {rank}: ω runs from {weights.min():.2f} to {weights.max():.2f}")

# %%
sphereviz.show(so3.icosphere(5).area_weights, title="ω at rank 5", height=300)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert weights.max() > 1.5 * weights.min(), "the weights should stay uneven"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# They do not. When a large triangle is cut into four and pushed outwards, the middle piece moves farthest and
# grows most. Later rounds divide each piece almost equally, so they inherit that unevenness and never undo
# it. You can see the first few rounds in the pattern.
#
# </details>

# %% [markdown]
# ## Adding up a field
#
# A rule that turns an integral into a weighted sum of samples is called a **quadrature**. The unit sphere has
# area $4\pi$, so node $i$ stands for an area of $4\pi\omega_i/L$, and
#
# $$\int_{S^2} f(p)\,dp \;\approx\; \frac{4\pi}{L}\sum_{i=1}^{L}\omega_i\,f(p_i).$$
#
# Leave the weights out, and a region counts for more wherever the nodes happen to be dense. The explorer
# tries both ways on a smooth bump whose integral is exactly 1. Click a globe to move the bump.
#
# > **Predict.** Can you make up for the missing weights by using more nodes?
# >
# > <details><summary>Yes, the error shrinks to nothing</summary>✗ No. Go on, and see.</details>
# > <details><summary>No, some error stays</summary>✓ Yes.</details>

# %%
areas = sphereviz.area_weights()
areas

# %% tags=["nbval-check-output"]
for rank in (3, 4, 5, 6):
    areas.set(rank=rank, node=9)  # the bump sits on a corner of the icosahedron
    plain, weighted = areas.integrals["Icosphere, plain sum"], areas.integrals["Icosphere, weighted"]
    print(f"rank {rank}: plain sum {plain:.3f}, weighted sum {weighted:.3f}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert abs(weighted - 1) < 0.001 and abs(plain - 1) > 0.01, "only the weighted sum should reach 1"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# No. The plain sum settles, but on the wrong number: its error is a bias, which more samples do not remove.
#
# </details>

# %% [markdown]
# Now for what this has to do with rotation. Moving the bump is the same as turning the camera, and the true
# integral does not change when we do.

# %%
sphere = so3.icosphere(5)
centres = so3.random_rotations(200).apply([0, 0, 1])
bumps = [geometry.bump(sphere.points, centre, width=0.15) for centre in centres]
plain = [geometry.integrate(bump) for bump in bumps]
weighted = [geometry.integrate(bump, sphere.area_weights) for bump in bumps]
assert np.std(weighted) < np.std(plain) / 20, "the weighted sum should hardly move"

plt.figure(figsize=(7, 2.4), layout="constrained")
plt.plot(plain, ".", color="darkgrey", label="plain sum")
plt.plot(weighted, ".", color="black", label="weighted sum")
plt.gca().set(xlabel="200 random orientations of one bump", ylabel="integral")
plt.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
plt.show()

# %% [markdown]
# The plain sum depends on how the scene happens to lie on the mesh. The weighted sum depends on the scene
# alone. A network is made of sums over nodes, which is why $\omega$ will return in its attention (lesson 5)
# and its pooling (lesson 6).
#
# ### Exercise 1.2: an integral
#
# Estimate the integral of a field over the unit sphere. The weights have a mean of 1, as in Eq. 1.


# %% tags=["exercise", "nbval-check-output"]
def integral(values, weights):
    """values (L,), weights (L,) -> a number."""
    # BEGIN SOLUTION
    return 4 * np.pi * np.mean(weights * values)
    # END SOLUTION


check.integral(integral)

# %% [markdown]
# ### Exercise 1.3: the weights themselves
#
# Compute $\omega$ from the mesh. Each row of `faces` holds the numbers of a triangle's three nodes. A flat
# triangle with corners $a$, $b$, $c$ has area $\tfrac12\lVert(b-a)\times(c-a)\rVert$. You may find
# `np.add.at` or `np.bincount` useful.


# %% tags=["exercise", "nbval-check-output"]
def area_weights(points, faces):
    """points (L, 3), faces (T, 3) -> ω (L,), with a mean of 1."""
    # BEGIN SOLUTION
    a, b, c = points[faces.T]
    triangles = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    weights = np.bincount(faces.ravel(), np.repeat(triangles / 3, 3))
    return weights / weights.mean()
    # END SOLUTION


check.area_weights(area_weights)

# %% [markdown]
# ## What to remember
#
# - A panorama is a field on the sphere. The flat image stretches it by $1/\sin\varphi$, so objects change
#   shape when the camera tilts.
# - The icosphere has no poles and is nearly even, but its nodes stand for unequal areas at every rank.
# - Weigh each node by $\omega$, and a sum over nodes stops depending on where the scene lies on the mesh.
#
# **Sources.** Eq. 1 and the mesh are from section 3.1 of the paper (Zhu, Jiang and Fan, arXiv:2602.22867).
# Equal spots as a test of a map are Tissot's idea. The photograph is from Poly Haven (CC0).
#
# Next: [2. Rotations](02_rotations.ipynb)
