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
# # 15. Three ways to survive a rotation
#
# **You can show a network every rotation, build the symmetry into it, or level the picture first. Which
# should you do?**
#
# By the end you can:
#
# - say what each of the three guarantees, and what it needs;
# - find up from a picture's straight edges;
# - follow the `upright` model, which combines two of the ways, step by step;
# - weigh the evidence, with the strongest rival of each kind.
#
# *About 45 minutes. It needs lessons 2 and 7.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np

import so3uformer as so3
import sphereviz
from sphereviz.exercises import three_ways as check

# %% [markdown]
# ## The three ways
#
# | way | the idea | it guarantees | it needs |
# |---|---|---|---|
# | **augment** | train on every rotation | nothing; the network learns each one | more training |
# | **build it in** | use only equivariant layers | the symmetry, for any weights | special layers |
# | **level first** | turn it upright, then use any network | as much as its finder of up | a visible up |
#
# You have met the first in lesson 8, and the second in lessons 4 to 7. The third is also called
# **canonicalisation**. If $T(x)$ is the rotation that levels the picture $x$, it makes any network $f$ into
#
# $$F(x) = T(x)^{-1}\,f\big(T(x)\,x\big).$$
#
# Turn the picture, and an equivariant $T$ undoes the turn before $f$ sees it. Only the heading is left open,
# and a turn about the vertical never troubled the baseline.
#
# > **Predict.** We put a finder of up in front of the bundled baseline, with no new training, and give it a
# > room on its side. What does it score, beside its score on the level room?
# >
# > <details><summary>Under half</summary>✗ No. Go on, and see.</details>
# > <details><summary>About two thirds</summary>✗ No. Go on, and see.</details>
# > <details><summary>Nearly the same</summary>✓ Yes.</details>

# %%
baseline, upright = so3.load("baseline"), so3.load("upright")
rooms, turn = so3.Rooms(5, rank=6, max_tilt=0, split="test"), so3.yaw_pitch_roll(30, 20, 100)
level, (rgb, truth, true_up) = rooms[4], rooms.sample(4, turn)

T = so3.levelling(upright.predict(rgb).up)
seen = baseline.predict(so3.rotate_nodes(rgb, T, interpolate=True)).labels
answers = {"as it comes": baseline.predict(rgb).labels, "levelled first": so3.rotate_nodes(seen, T.inv())}

held = truth.unique()  # the mean is over the classes that this room holds
scores = {name: so3.mean_iou(labels, truth, 14, only=held) for name, labels in answers.items()}
best = so3.mean_iou(baseline.predict(level.rgb).labels, level.labels, 14, only=held)
print(f"the level room {best:.0f} mIoU;", ";  ".join(f"{name} {score:.0f}" for name, score in scores.items()))
sphereviz.plot({"the room": rgb} | answers, classes=so3.INDOOR_CLASSES)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert scores["as it comes"] < 0.5 * best < 0.88 * best < scores["levelled first"], "levelling should cure it"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The baseline's shortcut is sound once the picture is level. The little that it loses goes to resampling,
# there and back. All the difficulty has moved into finding up.
#
# </details>

# %% [markdown]
# ### Exercise 15.1: level first
#
# Write $F$. `so3.levelling(up)` is the rotation that takes `up` to $+z$, `.inv()` is its inverse, and
# `so3.rotate_nodes(x, R)` turns a field.


# %% tags=["exercise", "nbval-check-output"]
def level_first(f, find_up, x):
    """A function of fields, a function from a field to its up (3,), and a field (L, C) -> a field."""
    # BEGIN SOLUTION
    T = so3.levelling(find_up(x))
    return so3.rotate_nodes(f(so3.rotate_nodes(x, T)), T.inv())
    # END SOLUTION


check.level_first(level_first)

# %% [markdown]
# ## Finding up
#
# A network's vote (lesson 9) finds up to a few degrees. Geometry does better. A straight edge in a room is
# part of a great circle in the panorama. Call the unit normal of that circle $n$. If the edge is vertical,
# its circle passes through the zenith, so
#
# $$n \cdot \text{up} = 0.$$
#
# Every door frame and every corner gives one such equation, and there are hundreds.
#
# ### Exercise 15.2: up from edges
#
# Given the normals of vertical edges, with some noise, return the unit vector $u$ that makes $\sum (n \cdot
# u)^2$ least. That sum is $u^\top (N^\top N)\,u$, and `np.linalg.eigh` gives a symmetric matrix's
# eigenvectors as columns, least first. Either sign will do.


# %% tags=["exercise", "nbval-check-output"]
def vertical(normals):
    """Unit normals N (n, 3) -> a unit vector (3,)."""
    # BEGIN SOLUTION
    return np.linalg.eigh(normals.T @ normals)[1][:, 0]
    # END SOLUTION


check.vertical(vertical)

# %% [markdown]
# > **Predict.** A box-shaped room has edges along three axes. From its straight edges alone, how many
# > directions could be up?
# >
# > <details><summary>One</summary>✗ No. Go on, and see.</details>
# > <details><summary>Two</summary>✗ No. Go on, and see.</details>
# > <details><summary>Six</summary>✓ Yes.</details>

# %%
steps = upright.up_steps(upright.prepare(rgb)[None])
misses = np.degrees(so3.geodesic_distance(steps.candidates[0].double().numpy(), true_up.double().numpy()))
for miss, chance in sorted(zip(misses, steps.chances[0].tolist(), strict=True)):
    print(f"{miss:5.1f}° from the true up: the judge gives it {chance:4.0%}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert np.allclose(np.sort(misses), [0, 90, 90, 90, 90, 180], atol=3), "they should be the ends of three axes"
assert steps.chances[0, misses.argmin()] > 0.9, "and the judge should pick the right one"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Edges fix the three axes exactly, but say nothing of which is vertical, or of which end is the top. That
# takes knowing what rooms look like. So geometry gives the precision, and a small network, the *judge*, makes
# the choice.
#
# </details>

# %% [markdown]
# ## The upright model
#
# `upright` joins the second way to the third. It never turns the picture. It turns its *filters*:
#
# 1. A small equivariant network gives a rough up.
# 2. The straight edges near it give the room's three axes, and the judge picks one of their six ends.
# 3. At each node, *uphill* is the tangent direction towards that up. This is a gauge (lesson 3), but one that
#    comes from the picture. So a convolution may use it freely, and ask what lies above and below.
# 4. A U-Net of such convolutions gives the labels.
#
# Every step turns with the picture, so the whole keeps the mesh's 120 symmetries, and nothing is resampled.
# Drag a globe. Then read along the **Top of the picture**, to put the gravity lock back.

# %%
sphereviz.upright()

# %% [markdown]
# ## The evidence
#
# These runs have the budget of lesson 8: the same rooms and steps, about the same number of parameters, and
# two seeds. Each way is represented by the best that we have of its kind. The rows marked * were also given
# the true up as a label in training.
#
# > **Predict.** Which way scores worst under rotation, each at its best?
# >
# > <details><summary>Augment</summary>✓ Yes.</details>
# > <details><summary>Build it in</summary>✗ No. Go on, and see.</details>
# > <details><summary>Level first</summary>✗ No. Go on, and see.</details>

# %%
ways = {
    "augment: attention": "augmented",
    "augment: flat U-Net": "planar-augmented",
    "build it in: the paper's attention": "paper",
    "build it in: steered convolutions": "convolutions",
    "level first: flat U-Net *": "planar-levelled",
    "both: upright *": "upright",
}
evidence = so3.results("evidence")
seeds, level_only = evidence.scores("so3_miou"), np.mean(evidence.scores("base_miou")["planar"])
score = {row: np.mean(seeds[row]) for row in ways.values()}

fig, ax = plt.subplots(figsize=(7.5, 3), layout="constrained")
bars = ax.barh(list(ways), list(score.values()), color=["darkgrey"] * 5 + [sphereviz.COLOURS["upright"]])
ax.bar_label(bars, fmt="%.0f", padding=10)
for y, row in enumerate(ways.values()):
    ax.plot(seeds[row], [y] * len(seeds[row]), "k|")
ax.axvline(level_only, color="grey", linestyle=":", label="flat U-Net,\nnearly level rooms")
ax.set(xlabel="SO(3) mIoU on generated rooms; a tick is one seed", xlim=(0, 85), ylim=(5.5, -0.5))
ax.legend(frameon=False, loc="upper right", fontsize=8)
plt.show()

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert score["planar-augmented"] + 10 < min(score["convolutions"], score["planar-levelled"]), (
    "augmenting should lose"
)
assert score["paper"] < score["planar-augmented"], "but not to the paper's design"
assert max(score, key=score.get) == "upright", "and the two ways together should win"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# An augmented network must learn each object in every orientation, and a short run cannot afford that. It
# does beat the paper's design, which is blind to direction. But once the built-in layers can see direction,
# they win by a wide margin, and so does levelling first. The two together do best.
#
# </details>

# %% [markdown]
# Three cautions. These are short runs, which reward learning *fast*, and augmentation gains most from a long
# one. We spent more trials on our own layers than on the U-Net. And the rooms are generated, with more
# straight edges than many real ones: where up is wrong, both of the last two rows are wrong everywhere.
#
# ## Which should you use?
#
# | your problem | use |
# |---|---|
# | the camera records its tilt | level by that, and use any network |
# | scenes have an up, which the picture shows | level first, or `upright` |
# | there is no up: molecules, the night sky, digits on a ball | build it in, with layers that see direction |
# | you must use a pretrained flat network | level first; the `photo` model does |
# | plenty of data and of time, and no need for a guarantee | augment |
#
# They also combine. Lesson 14's network was built to be invariant, and still gains from augmentation.
#
# ## What to remember
#
# - Augmentation teaches the symmetry, equivariant layers have it, and levelling removes the need for it.
# - Levelling is only as good as its up. Edges give the precision, and a network chooses among six answers.
# - A gauge that comes from the picture is allowed, and gives equivariant layers the power of flat ones.
# - Compare a design with the strongest rival of *each* kind, at equal budget.
#
# **Sources.** Learned canonicalisation is from Kaba et al. (2023). Finding a room's axes from its edges
# follows Coughlan and Yuille, *Manhattan World* (1999). `scripts/evidence.py` made the runs.
#
# This is the last lesson. Back to [the tour](00_tour.ipynb): you can now explain everything in it.
