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
# # 7. The gravity lock
#
# **Why does a network that segments level rooms well fail when the camera tilts, and what cures it?**
#
# The earlier lessons examined the parts of the model one at a time. Here you train three whole networks from
# scratch, on the same rooms, and watch one of them learn a shortcut that the others cannot take.
#
# By the end you can:
#
# - explain why latitude is so tempting a cue, and measure how far it alone will take a model;
# - write the paper's consistency loss (Eqs. 17–20);
# - reproduce the paper's central result: the collapse under rotation, and the cure;
# - say what that cure costs, and try one that costs nothing.
#
# *About 40 minutes. The three training runs take about three of them on two cores.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython.display import display

import so3uformer as so3
import sphereviz
from sphereviz.exercises import gravity_lock as check

CLASSES = so3.INDOOR_CLASSES
CEILING, FLOOR, WALL = (CLASSES.index(name) for name in ("ceiling", "floor", "wall"))

# %% [markdown]
# ## The rooms
#
# The bundled models saw nearly two hundred thousand rooms on a GPU. Ours will see 800, all level, with all 13
# classes. So the scores will be low, and what matters is how they compare. The three splits have different
# rooms, furniture and materials.

# %%
training = so3.Rooms(800, max_tilt=0)
validation, test = so3.Rooms(4, max_tilt=0, split="val"), so3.Rooms(24, max_tilt=0, split="test")

shown = (4, 6, 12)
pictures = {f"test room {i}": test[i].rgb for i in shown}
sphereviz.plot(pictures | {f"labels of room {i}": test[i].labels for i in shown}, classes=CLASSES)

# %% [markdown]
# ## The shortcut
#
# The three label maps look alike: ceiling at the top, floor at the bottom, walls in a belt between. That is
# no fact about floors. It is a fact about photographers, who hold the camera level. Let us count how strong
# it is, by cutting the sphere into bands of latitude and asking which class each band holds.
#
# > **Predict.** Pick a node more than 45° below the horizon. How likely is it to be floor?
# >
# > <details><summary>About one chance in four</summary>✗ No. Go on, and see.</details>
# > <details><summary>About even</summary>✗ No. Go on, and see.</details>
# > <details><summary>Over two chances in three</summary>✓ Yes.</details>

# %%
latitude = np.degrees(np.arcsin(so3.icosphere(5).points[:, 2]))
labels = training.batch(range(100)).labels.numpy()
edges = np.linspace(-90, 90, 19)
counts = np.array(
    [np.histogram(latitude, edges, weights=(labels == c).sum(0))[0] for c in range(len(CLASSES))]
)
shares = 100 * counts[[FLOOR, WALL, CEILING]] / counts.sum(0)

fig, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
names, colours = ["floor", "wall", "ceiling", "all else"], ["#087ee8", "#efcda8", "#a1dcf6", "#d5d9e0"]
ax.stackplot((edges[1:] + edges[:-1]) / 2, *shares, 100 - shares.sum(0), labels=names, colors=colours)
ax.set(xlabel="latitude (degrees)", ylabel="% of the nodes", xlim=(-85, 85), ylim=(0, 100))
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
plt.show()

floor_share = np.mean(labels[:, latitude < -45] == FLOOR)
print(f"{floor_share:.0%} of the nodes below -45° are floor")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert floor_share > 2 / 3, "most of what is far below the horizon should be floor"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The camera stands on the floor, in the open. Latitude alone names the three largest classes, which are most
# of a room.
#
# </details>

# %% [markdown]
# The score is the **mean intersection over union** (mIoU). For one class, IoU is the number of nodes that
# both truth and prediction put in it, over the number that either does. mIoU is the mean over the classes, in
# percent.
#
# Before any training, we need a score to beat. Here is a rule that sees no pixels: it gives each band of
# latitude its commonest class.

# %%
blind = counts.argmax(axis=0)[np.digitize(latitude, edges[1:-1])]
rooms = test.batch(range(len(test)))
blind_score = so3.mean_iou(np.broadcast_to(blind, rooms.labels.shape), rooms.labels, len(CLASSES))
print(f"The blind rule scores {blind_score:.1f} mIoU on level rooms")

# %% [markdown]
# ### Exercise 7.1: fit the shortcut
#
# Fit that rule yourself, for any bands. In each band, find the commonest class, and give that class to every
# node of the band. Leave out the nodes that are `so3.UNLABELLED`. The check scores your rule on floors, walls
# and ceilings alone, level and upside down.


# %% tags=["exercise", "nbval-check-output"]
def blind_guess(labels, band):
    """labels (rooms, L) and each node's band (L,), both NumPy integers -> a class for each node, (L,)."""
    # BEGIN SOLUTION
    guess = np.zeros(len(band), int)
    for b in np.unique(band):
        seen = labels[:, band == b]
        guess[band == b] = np.bincount(seen[seen != so3.UNLABELLED]).argmax()
    return guess
    # END SOLUTION


check.blind_guess(blind_guess)

# %% [markdown]
# ## The baseline takes it
#
# The baseline, SphereUFormer, is told the latitude of every node. A node's vector of features is called a
# **token**, as a word's is in a language model. The baseline computes sines and cosines of the angle from the
# north pole, and adds a learned mix of them to each token, and to the queries and keys of every block. Its
# position bias is also laid out on a chart with north at the top (lesson 3).
#
# Nothing forces the network to use these inputs. But gradient descent goes first to whatever lowers the loss
# fastest, and on level rooms the shortcut is never punished. The training augments each room by a random yaw
# and a mirror, as the paper does, and neither moves any node's latitude.
#
# The monitor scores the validation rooms twice: as they are (dashed), and under arbitrary rotations (solid).
#
# > **Predict.** The picture holds cues that do not depend on the camera. What will the solid curve do?
# >
# > <details><summary>Follow the dashed one</summary>✗ No. Go on, and see.</details>
# > <details><summary>Trail it by a little</summary>✗ No. Go on, and see.</details>
# > <details><summary>Stay far below it</summary>✓ Yes.</details>


# %%
def train_live(variant, switches=None, **recipe):
    torch.manual_seed(0)
    model = so3.build(variant, size="tiny", **switches or {})
    display(monitor := sphereviz.training())
    watching = {"validation": validation, "validate_every": 40, "callback": monitor, "progress": False}
    return so3.train(model, training, **{"steps": 200, "batch_size": 4} | watching | recipe)


runs = {"baseline": train_live("baseline")}

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Drag **Rewind to step** back: the three belts are there from the start. The rest of the run refines their
# borders, and the gap between the curves stays open.
#
# </details>

# %% [markdown]
# ## The paper's cure
#
# The paper's model changes the design so that the shortcut cannot be expressed. It has no latitude encoding,
# its bias refers to no compass (lesson 4), and its attention and pooling weigh nodes by area (lessons 5 and
# 6). It is still only *nearly* equivariant, because a rotation moves the scene relative to an uneven mesh. So
# the paper also adds a loss that asks for the same answer in both orientations.
#
# The idea is the square of lesson 2: *turn, then segment* should equal *segment, then turn*. Let $x_0$ be the
# tokens that the stem makes of a picture, and $f$ the rest of the network. The logits are
#
# $$z = f(x_0) \qquad \text{(Eq. 17)}$$
#
# Draw a rotation $g$. On the mesh it is a list of indices, in which each node names the node to copy from.
# There is one list for the tokens and one for the finer sphere of the output. The two ways round are
#
# $$
# z_\text{rot} = f\big(x_0[\text{idx}_\text{proj}(g)]\big),
# \qquad z_\text{tgt} = \text{stopgrad}\big(z[\text{idx}_\text{img}(g)]\big)
# \qquad \text{(Eq. 18)}
# $$
#
# and the loss is their mean squared difference, over $L$ nodes and $C$ classes:
#
# $$
# \text{Loss}_\text{eq} = \frac{1}{LC} \sum_{i=1}^{L} \sum_{c=1}^{C}
# \big(z_\text{rot}[i,c] - z_\text{tgt}[i,c]\big)^2
# \qquad \text{(Eq. 19)}
# $$
#
# It is added, with a small weight, to the segmentation loss:
#
# $$
# \text{Loss} = \text{Loss}_\text{seg} + \lambda\, \text{Loss}_\text{eq},
# \qquad \lambda = 0.05
# \qquad \text{(Eq. 20)}
# $$
#
# In Eq. 18, "stopgrad" treats its argument as a constant. The answer for the level picture, which the labels
# are correcting, is the teacher, and the answer for the turned picture is the pupil. Without it the teacher
# would be pulled towards the pupil too. Notice that Eq. 19 needs no labels, and costs a second pass through
# $f$.
#
# ### Exercise 7.2: the consistency loss
#
# Write Eq. 19, with the target of Eq. 18. Take the mean over the batch too.


# %% tags=["exercise", "nbval-check-output"]
def consistency(z_rot, z, idx_img):
    """Tensors z_rot and z (batch, L, C), and idx_img (L,) -> a scalar tensor."""
    # BEGIN SOLUTION
    return (z_rot - z[:, idx_img].detach()).square().mean()
    # END SOLUTION


check.consistency(consistency)

# %% [markdown]
# Now train the paper's model, with the same rooms in the same order, the same steps and the same optimiser.
# Its config holds λ, so `so3.train` adds Eq. 19, with a new uniformly random rotation at each step. (For
# speed, all our runs use the library's fast recipe, whose $\text{Loss}_\text{seg}$ adds a soft IoU term to
# the paper's cross-entropy. Lesson 11 has the paper's own recipe.)
#
# > **Predict.** Where will its two curves end?
# >
# > <details><summary>Together, as high as the baseline's dashed one</summary>✗ No. Go on, and see.</details>
# > <details><summary>Together, and lower than that</summary>✓ Yes.</details>
# > <details><summary>Far apart, as the baseline's did</summary>✗ No. Go on, and see.</details>

# %%
runs["paper"] = train_live("paper")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert min(runs["paper"].curve("consistency")[1]) > 0, "Eq. 19 should have been at work throughout"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The curves stay together: there is no shortcut left to take. But that also leaves the hard job, of learning
# what a floor looks like, and 800 rooms are few for it.
#
# </details>

# %% [markdown]
# ## A cure that keeps gravity
#
# The trouble was never gravity itself, only *assuming* where it points. The `upright` model first finds up in
# the picture, from its straight edges, and then uses it everywhere. Turn the picture and that up turns too.
# Lesson 15 takes it apart. It gets the same rooms and steps, and one more label: the true up, which in a
# level room is free.

# %%
runs["upright"] = train_live("upright")

# %% [markdown]
# ## The verdict
#
# The monitor used a handful of rooms. For the verdict we take the test rooms, and the paper's two scores:
# **base mIoU**, with the rooms as they are, and **SO(3) mIoU**, the mean over random rotations. The chart
# shows how the score falls with tilt.
#
# > **Predict.** On level rooms, which of the three networks beat the blind rule?
# >
# > <details><summary>All three</summary>✗ No. Go on, and see.</details>
# > <details><summary>Only the baseline</summary>✗ No. Go on, and see.</details>
# > <details><summary>The baseline and upright</summary>✓ Yes.</details>
# > <details><summary>Only upright</summary>✗ No. Go on, and see.</details>

# %%
reports = {
    name: so3.evaluate(run.model, test, 6, tilts=(35, 90, 180), progress=False) for name, run in runs.items()
}
for name, report in reports.items():
    print(f"{name:8}  base {report.base_miou:4.1f}   SO(3) {report.so3_miou:4.1f}")

fig, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for name, report in reports.items():
    ax.plot(*zip(*report.tilt_curve.items(), strict=True), "o-", color=sphereviz.COLOURS[name], label=name)
ax.axhline(blind_score, color="grey", linestyle=":", label="the blind rule, level")
ax.set(xlabel="tilt of the camera (degrees)", ylabel="mIoU", ylim=(0, None), xticks=[0, 35, 90, 180])
ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
baseline, paper, upright = (reports[name] for name in ("baseline", "paper", "upright"))
assert baseline.so3_miou < 0.6 * baseline.base_miou, "the baseline should collapse under rotation"
assert paper.so3_miou > 0.85 * paper.base_miou, "the paper's model should not collapse"
assert paper.base_miou < blind_score < baseline.base_miou, "the blind rule should come between those two"
assert upright.so3_miou > 1.5 * baseline.base_miou, "upright, turned, should far outscore the level baseline"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The baseline is barely better than the blind rule: the shortcut is most of what it has learned, and a tilt
# takes it away.
#
# The paper's model does not care about tilt, but it scores *below* a rule that sees no pixels. Gravity is
# information, and it has given that up. It does catch up slowly: after 192,000 rooms the bundled one scores
# 70 in any orientation. Being equivariant and being good are different things.
#
# `upright` has both. In any orientation it is far better than the baseline is on level rooms.
#
# </details>

# %% [markdown]
# ## When the cues disagree
#
# On level rooms, looks and latitude give the same answer, so no score there can say which one a network uses.
# To find out, set them against each other. In an upside-down room the floor still has chairs standing on it,
# but it is overhead.
#
# > **Predict.** What will the baseline call it?
# >
# > <details><summary>Floor</summary>✗ No. Go on, and see.</details>
# > <details><summary>Wall</summary>✗ No. Go on, and see.</details>
# > <details><summary>Ceiling</summary>✓ Yes.</details>

# %%
upside_down = so3.yaw_pitch_roll(roll=180)  # a symmetry of the mesh, so nothing is lost in resampling
rgb, is_floor = so3.rotate_nodes(rooms.rgb, upside_down), so3.rotate_nodes(rooms.labels, upside_down) == FLOOR

called = {}
for name, run in runs.items():
    answers = run.model.predict(rgb).labels[is_floor]
    called[name] = {CLASSES[c]: float((answers == c).float().mean()) for c in (FLOOR, WALL, CEILING)}
    print(f"{name:8} calls the floor:", ", ".join(f"{c} {share:.0%}" for c, share in called[name].items()))

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert called["baseline"]["ceiling"] > 0.5, "the baseline should go by latitude"
assert called["upright"]["floor"] > 0.5, "and upright by the picture"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# `upright` shows that the pictures hold enough to find the floor. The baseline had the same pictures. But it
# has never met a floor overhead, and it will not name one.
#
# </details>

# %% [markdown]
# Finally, put your three networks in the demo of lesson 0. Press **Level**, or drag a globe.

# %%
sphereviz.rotation(models={name: run.model for name, run in runs.items()}, roll=180)

# %% [markdown]
# ## Try next
#
# Each of these is one more run. Put it in a new cell, and read the result off its monitor.
#
# - `train_live("baseline", {"latitude_encoding": False})`: how much of the cure is that one switch?
# - `train_live("paper", {"consistency_weight": 0})`: was it the loss or the design that cured it?
# - `train_live("baseline", rotate="any")`: now latitude is no longer worth learning.
#
# Lesson 8 has our answers, from longer runs.
#
# ## What to remember
#
# - In level pictures latitude predicts the class, and a network that is given latitude leans on it even when
#   the picture holds a sound cue.
# - A test set that is also level cannot reveal this. A rotation does.
# - One cure is to make the shortcut impossible to express. The consistency loss works on what is left.
# - The paper's price is that the model no longer knows where up is. A model that *finds* up need not pay it.
#
# **Sources.** The model, the loss and the phrase "gravity lock" are from Zhu, Jiang and Fan, *SO3UFormer*
# (arXiv:2602.22867), sections 1 and 3.5. The baseline is Benny and Wolf's *SphereUFormer* (CVPR 2025). For
# the general pattern, see Geirhos et al., *Shortcut learning in deep neural networks* (2020). The rooms are
# generated, and are not the paper's data.
#
# Next: [8. What each part buys](08_ablation.ipynb)
