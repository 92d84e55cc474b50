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
# # 3. Tangent planes and gauges
#
# **A flat filter can ask what lies to its left. What does "left" mean on a sphere?**
#
# By the end you can:
#
# - describe a neighbour by a distance and an angle (Eqs. 7 to 9);
# - say what a gauge is, and why no smooth one covers the sphere;
# - carry a vector along the surface, and predict how it comes back;
# - tell which quantities depend on the gauge and which do not.
#
# *About 40 minutes.*

# %% tags=["setup"]
import numpy as np

import so3uformer as so3
import sphereviz
from so3uformer import geometry
from sphereviz.exercises import gauges as check

# %% [markdown]
# ## Close up, a sphere is flat
#
# A network's first layers look at small patches, and a small patch of a sphere is almost a plane. The plane
# that touches the sphere at $p_i$ is its **tangent plane**. It holds all the vectors perpendicular to $p_i$,
# which are the directions in which you can set off from there.
#
# Here is one node, its neighbours within two edges, and the direction to each. Drag the globe until you see
# the arrows edge on: they lie in one plane.

# %%
sphere, node = so3.icosphere(2), 96
p = sphere.points[node]
row = sphere.neighbours(rings=2)[node]
others = (row >= 0) & (row != node)  # the row also holds the node itself, and -1 as padding
q = sphere.points[row[others]]
flat = q - (q @ p)[:, None] * p  # take away the part along p
assert np.allclose(flat @ p, 0), "the arrows should lie in the tangent plane"

ground = np.full((len(sphere), 3), (0.36, 0.44, 0.55))
marks = [sphereviz.Markers(q, "sky"), sphereviz.Arrows(p, flat, "yellow")]
sphereviz.show(ground, edges="mesh", marks=marks)

# %% [markdown]
# Two things locate a neighbour $j$. The first is its distance along the surface, which on a unit sphere is
# the angle between the two points:
#
# $$\delta_{ij} = \arccos(p_i^\top p_j) \qquad \text{(Eq. 7)}$$
#
# The second is its direction: the arrow in the picture, scaled to length 1.
#
# $$
# t_{i\leftarrow j} = \frac{p_j - (p_j^\top p_i)\,p_i}{\lVert p_j - (p_j^\top p_i)\,p_i\rVert}
# \qquad \text{(Eq. 8)}
# $$
#
# The distance is a plain number, and rotating both points leaves it alone, since $(Rp_i)^\top(Rp_j) =
# p_i^\top p_j$. The direction is a vector. To hand it to a network as an *angle*, we must first choose which
# direction counts as 0°.
#
# That choice, made at every node, is called a **gauge**. The word sounds deep, but it means no more than
# where you put the zero of your protractor. On a flat image nobody notices it, because "to the right" serves
# at every pixel.
#
# ### Exercise 3.1: the direction to a neighbour
#
# Write Eq. 8 for one pair of unit vectors.


# %% tags=["exercise", "nbval-check-output"]
def direction(p, q):
    """p (3,), q (3,) -> the unit tangent vector at p that points towards q."""
    # BEGIN SOLUTION
    flat = q - (q @ p) * p
    return flat / np.linalg.norm(flat)
    # END SOLUTION


check.direction(direction)

# %% [markdown]
# ## Why not use north?
#
# Sailors do, and so does the baseline network: it lays each node's neighbours out on a small flat map with
# north at the top, called a **chart**. Here is north at every node. Drag the globe to look down on the pole.

# %%
north = geometry.tangent_frames(sphere.points)[:, 1]
compass = sphereviz.show(ground, marks=[sphereviz.Arrows(sphere.points, 0.18 * north, "yellow")])
compass.camera = [0, 55, 1]  # longitude, latitude, zoom
compass

# %% [markdown]
# This gauge has two faults. First, it belongs to the camera and not to the scene. Turn the camera over, and
# the lamp that was north of the table is now south of it. A filter that uses north is not equivariant, as the
# northward slope showed in lesson 2.
#
# Second, it breaks down at the poles, where nodes side by side point opposite ways. That looks like a flaw
# that a better design could avoid. To find out, we need a fair way to compare directions at different points.
#
# ## Carrying a vector
#
# Walk along a great circle, the sphere's version of a straight line, holding an arrow flat to the ground at a
# fixed angle to your path. You never turn it. This is **parallel transport**.
#
# > **Predict.** Start at the north pole and walk to the equator. Go a quarter of the way round it, then back
# > up to the pole, never turning the arrow. Does it come home pointing the way it set out?
# >
# > <details><summary>Yes</summary>✗ No. Go on, and see.</details>
# > <details><summary>No, it is a quarter turn out</summary>✓ Yes.</details>
# > <details><summary>No, it points backwards</summary>✗ No. Go on, and see.</details>
#
# The explorer shows such a triangle, facing you. Move the **Walk** slider to follow the arrow round.

# %%
walk = sphereviz.gauge(page="transport", progress=0)
walk

# %% tags=["nbval-check-output"]
pole, first, second = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])
start = arrow = np.array([1.0, 0, 0])
for here, there in [(pole, first), (first, second), (second, pole)]:
    arrow = geometry.parallel_transport(arrow, here, there)

turned = geometry.angle_between(start, arrow, at=pole)
print(f"The arrow comes back turned by {np.degrees(turned):.0f}°")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert np.isclose(turned, 4 * np.pi / 8), "the turn should be the area, an eighth of 4π"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# It has turned, though it was never turned on the way. In radians, the angle equals the area that the path
# encloses. This is what it means for a surface to be curved.
#
# </details>

# %% [markdown]
# Try other sizes of loop, and set the turn beside the area.

# %% tags=["nbval-check-output"]
for side in (10, 45, 90):
    walk.set(side=side, progress=100)  # the explorer above follows
    corners = geometry.equilateral_triangle(pole, np.radians(side))
    start = geometry.tangent_frames(corners[0])[0]
    _, arrow = geometry.carry_round(start, corners)
    turned, area = geometry.angle_between(start, arrow, at=corners[0]), geometry.triangle_area(corners)
    assert np.isclose(turned, area), "the turn should equal the area"
    print(f"sides of {side:3}°: area {area:.4f}, turn {turned:.4f} radians")

# %% [markdown]
# So we cannot choose 0° at one node and copy it to the rest: the copy depends on the route.
#
# ## Is any gauge smooth everywhere?
#
# Perhaps some other pattern of arrows would do, one that bends gently and has no pole. Let us search. Go
# round one triangle of the mesh, and add up how much the arrows swing from each corner to the next. Where the
# pattern is smooth, the swings nearly cancel. Round a *defect*, such as a pole, they add up to a whole turn,
# forwards (+1) or backwards (−1).

# %%
fine = so3.icosphere(4)


def whole_turns(arrows):
    """How many times a field of tangent arrows (L, 3) spins round each triangle."""
    here, there = fine.faces, np.roll(fine.faces, -1, axis=1)
    carried = geometry.parallel_transport(arrows[here], fine.points[here], fine.points[there])
    sine = np.vecdot(fine.points[there], np.cross(carried, arrows[there]))
    swings = np.arctan2(sine, np.vecdot(carried, arrows[there]))
    return np.rint(swings.sum(axis=1) / (2 * np.pi)).astype(int)


# %% [markdown]
# > **Predict.** We draw smooth patterns at random, some calm and some wavy. Will any be free of defects?
# >
# > <details><summary>Yes, the calm ones</summary>✗ No. Go on, and see.</details>
# > <details><summary>Yes, a few by luck</summary>✗ No. Go on, and see.</details>
# > <details><summary>No, none</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
rng, patterns = np.random.default_rng(0), {}
for waviness in (0.3, 1, 2, 3, 5):
    waves = np.sin(waviness * fine.points @ rng.normal(size=(3, 3)) + rng.uniform(0, 6, 3))
    patterns[waviness] = np.cross(fine.points, waves)  # the cross product makes them tangent
    turns = whole_turns(patterns[waviness])
    print(f"{np.sum(turns > 0):2} forwards, {np.sum(turns < 0):2} backwards: total {turns.sum()}")

# %% [markdown]
# Here is one of the wavy patterns, with its defects marked. Drag the globe to find them all, and follow the
# arrows once round each.

# %%
arrows, sparse = patterns[2], so3.icosphere(3).points  # a coarser rank's nodes come first
turns, centres = whole_turns(arrows), fine.points[fine.faces].mean(axis=1)
centres /= np.linalg.norm(centres, axis=1, keepdims=True)
shown = arrows[: len(sparse)] / np.linalg.norm(arrows[: len(sparse)], axis=1, keepdims=True)

marks = [sphereviz.Arrows(sparse, 0.1 * shown, "yellow", width=1)]
for sign, colour, label in (1, "red", "+1"), (-1, "sky", "−1"):
    marks.append(sphereviz.Markers(centres[turns == sign], colour, [label] * np.sum(turns == sign), size=7))
defects = sphereviz.show(ground, marks=marks, height=420)
phi, theta = np.degrees(geometry.spherical_angles(centres[turns < 0][0])).tolist()
defects.camera = [theta, 90 - phi, 1]
defects

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert all(whole_turns(arrows).sum() == 2 for arrows in patterns.values()), "the total should always be 2"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The total is always 2, so it is never 0. Here is why. Each edge is walked once in each direction, so over
# the whole mesh the swings cancel. But round each triangle, the swings come to its whole turns *minus its
# area*, because the carried arrow itself comes back turned. The areas add up to $4\pi$, so the whole turns
# must add up to $4\pi$ too, which is two of them.
#
# This is the **hairy ball theorem**: you cannot comb a sphere flat. Every gauge has defects, and we can only
# move them about.
#
# </details>

# %% [markdown]
# ## Anchors: a gauge from the mesh
#
# The paper gives up on a shared gauge. Each node picks a neighbour as its **anchor** $a$, and calls the
# direction to it 0°. The cross product $p_i \times t_{i\leftarrow a}$ is that direction turned by 90°, and
# with these two axes any neighbour has an angle:
#
# $$
# \alpha_{ij} = \text{atan2}\big(\langle t_{i\leftarrow j},\ p_i \times t_{i\leftarrow a}\rangle,\ \langle
# t_{i\leftarrow j},\ t_{i\leftarrow a}\rangle\big) \qquad \text{(Eq. 9)}
# $$
#
# The published model takes $F = 3$ anchors, the neighbours whose arrows in our first picture are longest.
# Here is the direction to every node's first anchor.

# %%
anchors = geometry.anchors(sphere)  # (L, 3) node numbers
towards = sphere.points[anchors[:, 0]]
towards = towards - np.vecdot(towards, sphere.points)[:, None] * sphere.points
sphereviz.show(ground, marks=[sphereviz.Arrows(sphere.points, 0.33 * towards, "yellow")])

# %% [markdown]
# No pole is special now, but there is no order either. An angle of 40° at one node has nothing to do with 40°
# at the next.
#
# > **Predict.** A node switches from its first anchor to its second. What happens to the angles of its
# > neighbours?
# >
# > <details><summary>They stay</summary>✗ No. Go on, and see.</details>
# > <details><summary>They all shift by one amount</summary>✓ Yes.</details>
# > <details><summary>Each shifts by another amount</summary>✗ No. Go on, and see.</details>

# %% tags=["nbval-check-output"]
angles = geometry.tangent_angles(sphere)[node, others]  # (neighbours, anchors)
shifts = np.degrees(angles[:, 1] - angles[:, 0]) % 360

print("first anchor: ", np.degrees(angles[:6, 0]).round().astype(int))
print("second anchor:", np.degrees(angles[:6, 1]).round().astype(int))
print("shift, mod 360:", shifts[:6].round().astype(int))

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert np.allclose(shifts, shifts[0]), "every angle should shift alike"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# A change of gauge shifts all the angles at a node by one amount, $\alpha_{ij} \to \alpha_{ij} - \gamma_i$,
# with a different $\gamma_i$ at each node.
#
# </details>

# %% [markdown]
# Every quantity is therefore of one of two kinds:
#
# | depends on the gauge | does not |
# |---|---|
# | the angle of a neighbour | its distance |
# | a slope's component along 0° | the steepness of the slope |
# | "the edge runs at 30°" | "these two edges meet at 30°" |
#
# Only the right-hand column says anything about the scene. When the camera turns, a patch of the scene lands
# on another node, whose anchors point some unrelated way. **A network can only be equivariant if its output
# does not depend on the gauge.**
#
# One might hope that anchors at least respect the mesh's own symmetries, since they are chosen by distance.
# But a symmetric mesh is full of neighbours that are exactly equally far, and something has to break the tie.
# This library takes the lowest node number.

# %% tags=["nbval-check-output"]
index = so3.rotation_map(2, sphere.symmetries[1])  # node i takes the place of node index[i]
kept = np.mean(index[anchors[:, 0]] == anchors[index, 0])
assert kept < 1, "a symmetry should change some anchors"
print(f"After one symmetry of the mesh, {1 - kept:.0%} of the nodes have a different first anchor")

# %% [markdown]
# ### Exercise 3.2: the angle
#
# Write Eq. 9. Both `t` and `anchor` are unit tangent vectors at `p`.


# %% tags=["exercise", "nbval-check-output"]
def angle(p, anchor, t):
    """Three vectors (3,) -> the angle from anchor to t in radians, anticlockwise seen from outside."""
    # BEGIN SOLUTION
    return np.arctan2(t @ np.cross(p, anchor), t @ anchor)
    # END SOLUTION


check.angle(angle)

# %% [markdown]
# ### Exercise 3.3: something that does not depend on the gauge
#
# Two neighbours lie at angles `alpha` and `beta`. Return any number that tells a narrow pair from a wide one,
# and is the same in every gauge. Take care: angles are stored between $-\pi$ and $\pi$, so one of them may
# wrap round when the gauge turns.


# %% tags=["exercise", "nbval-check-output"]
def opening(alpha, beta):
    """Two angles in radians -> a number."""
    # BEGIN SOLUTION
    return np.cos(alpha - beta)
    # END SOLUTION


check.opening(opening)

# %% [markdown]
# ## What to remember
#
# - A neighbour has a distance and a direction. Turning the direction into an angle takes a gauge: a choice of
#   0° at each node.
# - North is a gauge that is tied to the camera. No gauge at all is smooth over the whole sphere.
# - So an equivariant network must not depend on its gauge. It can average over gauges, as the paper does
#   (lesson 4), or combine directions so that the gauge cancels, as you just did (lesson 9).
#
# **Sources.** Eqs. 7 to 9 are from section 3.3.2 of the paper (Zhu, Jiang and Fan, arXiv:2602.22867). For
# gauges in deep learning, see Cohen, Weiler, Kicanaoglu and Welling, *Gauge Equivariant Convolutional
# Networks and the Icosahedral CNN* (2019). "Turn equals area" is the Gauss–Bonnet theorem, and the count of
# defects is the Poincaré–Hopf theorem.
#
# Next: [4. Gauge pooling](04_gauge_pooling.ipynb)
