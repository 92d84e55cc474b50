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
# The earlier lessons examined the parts of the model one at a time. Here you train two whole networks from
# scratch, on the same rooms, and watch one of them learn a shortcut that the other cannot take.
#
# By the end you can:
#
# - explain why latitude is so tempting a cue, and measure how far it alone will take a model;
# - write the paper's consistency loss (Eqs. 17–20);
# - reproduce the paper's central result: the collapse under rotation, and the cure;
# - say what the cure costs.
#
# *About 40 minutes. The two training runs take about three of them on two cores.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython.display import display

import so3uformer as so3
import sphereviz
from sphereviz.exercises import gravity_lock as check

CLASSES = so3.INDOOR_CLASSES
SURFACES = torch.tensor([CLASSES.index(name) for name in ("floor", "wall", "ceiling")])
COLOURS = {"baseline": "#e69f00", "paper": "#0072b2"}

# %% [markdown]
# ## A task that fits in three minutes
#
# The bundled models saw nearly two hundred thousand rooms on a GPU. Ours will see a few hundred, so we make
# the task easier in two ways, and both models get the same help.
#
# 1. **Three classes.** We label only the floor, the walls and the ceiling. Every other node is marked
#    `UNLABELLED`, and counts in neither the loss nor the score.
# 2. **One colour scheme.** The generator paints any surface in almost any colour, and learning to see through
#    that takes a long run. A real building is more uniform. So we keep the one room in twenty that comes
#    closest to a brown floor, mid-grey walls and a pale ceiling.
#
# The scores below are therefore not comparable with the 13-class scores of the other lessons.

# %%
SCHEME = torch.tensor([[0.45, 0.33, 0.22], [0.5, 0.5, 0.5], [0.7, 0.7, 0.7]])  # floor, wall, ceiling


def closest_to_scheme(rooms, count):
    """The indices of the `count` rooms whose three surfaces have mean colours nearest to SCHEME."""
    rgb, labels, _ = rooms.at_rank(2).batch(range(len(rooms)))  # a coarse look is enough
    on_surface = (labels[:, None] == SURFACES[:, None]).float()  # (rooms, 3, nodes)
    means = on_surface @ rgb / on_surface.sum(2, keepdim=True).clamp(min=1)
    return (means - SCHEME).flatten(1).norm(dim=1).argsort()[:count].tolist()


# %% [markdown]
# A dataset of your own is a subclass of `so3.SphereDataset` that returns a `so3.Sample` for each index. This
# one casts its rooms once, level, and keeps them in memory. The three splits have different rooms, furniture
# and materials.


# %%
class Building(so3.SphereDataset):
    rank, classes, ignore_index, fingerprint = 5, CLASSES, 0, "one colour scheme"

    def __init__(self, split, count):
        rooms = so3.Rooms(20 * count, rank=self.rank, max_tilt=0, split=split)
        self.rgb, labels, self.up = rooms.batch(closest_to_scheme(rooms, count))
        self.labels = labels.where(torch.isin(labels, SURFACES), so3.UNLABELLED)

    def __len__(self):
        return len(self.rgb)

    def __getitem__(self, index):
        return so3.Sample(self.rgb[index], self.labels[index], self.up[index])

    def at_rank(self, rank):
        raise ValueError("the building is cast at rank 5 only")


training, validation, test = Building("train", 300), Building("val", 6), Building("test", 24)

# %%
shown = (0, 6, 12)
pictures = {f"test room {i}": test[i].rgb for i in shown}
sphereviz.plot(pictures | {f"labels of room {i}": test[i].labels for i in shown}, classes=CLASSES)

# %% [markdown]
# ## The shortcut
#
# The three label maps look alike: ceiling at the top, floor at the bottom, walls in a belt between. That is
# no fact about floors. It is a fact about photographers, who hold the camera level. Let us count how strong
# it is, by cutting the sphere into bands of latitude and asking which class each band holds.
#
# > **Predict.** Pick a labelled node more than 45° below the horizon. How likely is it to be floor?

# %%
latitude = np.degrees(np.arcsin(so3.icosphere(5).points[:, 2]))
edges = np.linspace(-90, 90, 19)
counts = np.array([np.histogram(latitude, edges, weights=(training.labels == c).sum(0))[0] for c in SURFACES])
shares = 100 * counts / counts.sum(0)

fig, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
names, colours = ["floor", "wall", "ceiling"], ["#087ee8", "#efcda8", "#a1dcf6"]
ax.stackplot((edges[1:] + edges[:-1]) / 2, shares, labels=names, colors=colours)
ax.set(xlabel="latitude (degrees)", ylabel="% of labelled nodes", xlim=(-85, 85), ylim=(0, 100))
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
plt.show()

# %%
low = training.labels[:, latitude < -45]
floor_share = (low == CLASSES.index("floor")).sum() / (low != so3.UNLABELLED).sum()
assert floor_share > 0.9
print(f"{floor_share:.0%} of the labelled nodes below -45° are floor")

# %% [markdown]
# ### Exercise 7.1: fit the shortcut
#
# In the tour you guessed such a rule by hand. Now *fit* it, from labels alone. In each band of latitude, find
# the commonest class, and give that class to every node of the band. Leave out the nodes that are
# `so3.UNLABELLED`. The check scores your rule on level rooms, and on the same rooms upside down.
#
# The score is the **mean intersection over union** (mIoU). For one class, IoU is the number of nodes that
# both truth and prediction put in it, over the number that either does. mIoU is the mean over the classes, in
# percent. With three classes of similar size, a random guess scores about 20.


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
# The baseline, SphereUFormer, is told the latitude of every node. It computes sines and cosines of the angle
# from the north pole, and adds a learned mix of them to each token, and to the queries and keys of every
# block. Its relative bias is also laid out on a chart with north at the top (lesson 3).
#
# Nothing forces the network to use these inputs. But gradient descent goes first to whatever lowers the loss
# fastest, and on level rooms the shortcut is never punished. The training augments each room by a random yaw
# and a mirror, as the paper does, and neither moves any node's latitude.
#
# The monitor scores the validation rooms twice: as they are (blue), and under arbitrary rotations (orange).
#
# > **Predict.** Our colour scheme gives the network a good cue that does not depend on the camera. Will the
# > orange curve follow the blue one, trail it, or stay near a random guess?


# %%
def train_live(variant):
    torch.manual_seed(0)
    model = so3.build(variant, size="tiny")
    monitor = sphereviz.training(scene=test[6])
    view = display(monitor, display_id=True)
    run = so3.train(
        model, training, steps=500, batch_size=2, validation=validation, callback=monitor, progress=False
    )
    view.update(monitor)  # so that a saved copy shows the end of the run
    return run


runs = {"baseline": train_live("baseline")}

# %% [markdown]
# Drag **Rewind to step** back: the three belts are there a tenth of the way in. The rest of the run refines
# their borders, and the gap between the curves stays open.
#
# ## The cure
#
# The paper's model changes the design so that the shortcut cannot be expressed. It has no latitude encoding,
# its bias refers to no compass (lesson 4), and its attention and pooling weigh nodes by area (lessons 5
# and 6). It is still only *nearly* equivariant, because a rotation moves the scene relative to an uneven
# mesh. So the paper also adds a loss that asks for the same answer in both orientations.
#
# The idea is the square of lesson 2: *turn, then segment* should equal *segment, then turn*. Let
# $\mathbf x_0$ be the tokens that the stem makes of a picture, and $f$ the rest of the network. The logits
# are
#
# $$\mathbf z = f(\mathbf x_0) \qquad \text{(Eq. 17)}$$
#
# Draw a rotation $g$. On the mesh it is a list of indices, in which each node names the node to copy from.
# There is one list for the tokens and one for the finer sphere of the output. The two ways round are
#
# $$
# \mathbf z_\text{rot} = f\big(\mathbf x_0[\text{idx}_\text{proj}(g)]\big),
# \qquad \mathbf z_\text{tgt} = \text{stopgrad}\big(\mathbf z[\text{idx}_\text{img}(g)]\big)
# \qquad \text{(Eq. 18)}
# $$
#
# and the loss is their mean squared difference, over $L$ nodes and $C$ classes:
#
# $$
# \mathcal L_\text{eq} = \frac{1}{LC} \sum_{i=1}^{L} \sum_{c=1}^{C}
# \big(\mathbf z_\text{rot}[i,c] - \mathbf z_\text{tgt}[i,c]\big)^2
# \qquad \text{(Eq. 19)}
# $$
#
# It is added, with a small weight, to the segmentation loss:
#
# $$
# \mathcal L = \mathcal L_\text{seg} + \lambda\, \mathcal L_\text{eq},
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
# Its config holds λ, so `so3.train` adds Eq. 19, with a new uniformly random rotation at each step.
# (For speed, both runs use the library's fast recipe, whose $\mathcal L_\text{seg}$ adds a soft IoU term to
# the paper's cross-entropy. Lesson 11 has the paper's own recipe.)
#
# > **Predict.** Where will its blue curve end, compared with the baseline's? And its orange one?

# %%
runs["paper"] = train_live("paper")
assert min(runs["paper"].curve("consistency")[1]) > 0  # Eq. 19 was at work throughout

# %% [markdown]
# ## The verdict
#
# The monitor used a handful of rooms. For the verdict we take the test rooms, and the paper's two scores:
# **base mIoU**, with the rooms as they are, and **SO(3) mIoU**, the mean over random rotations. The second
# cell fails unless the collapse and the cure both happen on your machine.

# %%
reports = {name: so3.evaluate(run.model, test, rotations=10, progress=False) for name, run in runs.items()}
for name, report in reports.items():
    print(f"{name:8}  base {report.base_miou:.1f}   SO(3) {report.so3_miou:.1f}")

# %% tags=["nbval-check-output"]
baseline, paper = reports["baseline"], reports["paper"]
assert baseline.base_miou > 70 and paper.base_miou > 55, "both models should have learned"
assert baseline.so3_miou < baseline.base_miou - 25, "the collapse"
assert paper.so3_miou > paper.base_miou - 8, "the cure"
assert paper.so3_miou > baseline.so3_miou + 15, "and the cured model is the better one under rotation"
assert paper.base_miou < baseline.base_miou, "the price"
print("The baseline collapses, and the paper's model does not.")

# %% [markdown]
# One number for all rotations hides how the failure sets in. The reports also hold the score at each tilt.
#
# > **Predict.** At what tilt do the two curves cross?

# %%
fig, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for name, report in reports.items():
    ax.plot(report.tilt_curve.keys(), report.tilt_curve.values(), "o-", color=COLOURS[name], label=name)
ax.set(xlabel="tilt of the camera (degrees)", ylabel="mIoU, three surfaces", ylim=(0, 100))
ax.set_xticks(list(paper.tilt_curve))
ax.legend(frameon=False)
plt.show()
assert baseline.tilt_curve[0] > paper.tilt_curve[0] and baseline.tilt_curve[60] < paper.tilt_curve[60]

# %% [markdown]
# The baseline wins while the camera is level, and a modest tilt is enough to reverse that. Its lead is real:
# gravity *is* information, and the paper's model has given it up. (In the paper's own long runs, on tilted
# rooms, the cured model wins both scores. Lesson 8 looks at that, and lesson 9 gets gravity back.)
#
# ## When the cues disagree
#
# On level rooms, colour and latitude give the same answer, so no score there can say which one a network
# uses. To find out, set them against each other. In an upside-down room the floor is still brown, but it is
# overhead.
#
# > **Predict.** What will each model call it?

# %%
upside_down = so3.yaw_pitch_roll(roll=180)  # a symmetry of the mesh, so nothing is lost in resampling
rgb = so3.rotate_nodes(test.rgb, upside_down)
is_floor = test.labels[:, so3.rotation_map(5, upside_down)] == CLASSES.index("floor")

called = {}
for name, run in runs.items():
    answers = run.model.predict(rgb).labels[is_floor]
    called[name] = {CLASSES[c]: float((answers == c).float().mean()) for c in SURFACES}
    print(f"{name:8} calls the floor:", ", ".join(f"{c} {share:.0%}" for c, share in called[name].items()))
assert called["baseline"]["floor"] < 0.25 and called["paper"]["floor"] > 0.5

# %% [markdown]
# The paper's model shows that the picture holds enough to find the floor. The baseline had the same pictures,
# and it does use them: it often judges that a dark patch is no ceiling, and settles for wall. But latitude
# has a veto. It has never met a floor overhead, and it will not name one.
#
# Finally, put your two networks in the demo of lesson 0. Press **Level**, or drag a globe.

# %%
demo = sphereviz.rotation(test[6], {name: run.model for name, run in runs.items()})
level = demo.scores
demo.set(roll=180)
assert demo.scores["baseline"] < level["baseline"] - 25
assert demo.scores["paper"] > demo.scores["baseline"] + 10
demo

# %% [markdown]
# ## Try next
#
# Each of these is a small change to `train_live`, and another run.
#
# - Build the baseline with `latitude_encoding=False`. How much of the cure is that one switch?
# - Build the paper's model with `consistency_weight=0`. Was it the loss or the design that cured it?
# - Train the baseline with `rotate="any"`, so that latitude is no longer worth learning.
#
# Lesson 8 has our answers, on all 13 classes.
#
# ## What to remember
#
# - In level pictures latitude predicts the class, and a network that is given latitude leans on it even when
#   the picture holds a sound cue.
# - A test set that is also level cannot reveal this. A rotation does.
# - The cure is to make the shortcut impossible to express. The consistency loss works on what is left.
# - The price is that the model no longer knows where up is.
#
# **Sources.** The model, the loss and the phrase "gravity lock" are from Zhu, Jiang and Fan, *SO3UFormer*
# (arXiv:2602.22867), sections 1 and 3.5. The baseline is Benny and Wolf's *SphereUFormer* (CVPR 2025). For
# the general pattern, see Geirhos et al., *Shortcut learning in deep neural networks* (2020). The rooms are
# generated, and are not the paper's data.
#
# Next: [8. What each part buys](08_ablation.ipynb)
