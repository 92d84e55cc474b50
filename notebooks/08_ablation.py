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
# # 8. What each part buys
#
# **The paper makes five changes to the baseline. Which of them matter, and how would you know?**
#
# An *ablation* adds the changes one at a time, and trains a model after each. This lesson sets the paper's
# ablation beside our own. The two are on different data, so their scores will differ. What we can compare is
# the *pattern*, once we know how much of any pattern is noise.
#
# By the end you can:
#
# - compute mIoU from a confusion matrix, and say what the SO(3) stress test measures;
# - read an ablation table against the spread between seeds;
# - name the rival that an equivariant design has to beat;
# - estimate how much a best-of-many score flatters a model.
#
# *About 40 minutes. Nothing is trained here: the results are stored with the library.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np

import so3uformer as so3
import sphereviz
from sphereviz.exercises import ablation as check

COLOURS = {name: sphereviz.COLOURS[name] for name in ("baseline", "paper")}

# %% [markdown]
# ## The score
#
# Here is one round of the stress test, on the bundled models. A room is rotated by the nearest-node map, its
# labels are rotated the same way, and each model's answer is compared with them.

# %%
rooms = so3.Rooms(5, rank=6, split="test")
rotations = so3.stress_rotations(30, seed=0)
rgb, truth = (so3.rotate_nodes(x, rotations[1]) for x in rooms[4][:2])
answers = {name: so3.load(name).predict(rgb).labels for name in COLOURS}
sphereviz.plot({"turned room": rgb, "truth": truth} | answers, classes=so3.INDOOR_CLASSES)

# %% [markdown]
# To turn such pictures into a number, count the nodes of the whole test set in a **confusion matrix** $N$:
# $N_{ab}$ is how many nodes of true class $a$ were called $b$. A class's intersection over union is the share
# that was got right, of all the nodes that either have that class or were given it:
#
# $$\text{IoU}_a = \frac{N_{aa}}{\sum_b N_{ab} + \sum_b N_{ba} - N_{aa}}$$
#
# **mIoU** is the plain mean over the classes, in percent. So the chairs, with under 2% of the nodes, count as
# much as the walls.
#
# > **Predict.** A model gets every floor, wall and ceiling node right, and calls everything else "wall". What
# > is its mIoU over the 13 classes?
# >
# > <details><summary>About 75</summary>✗ No. Go on, and see.</details>
# > <details><summary>About 50</summary>✗ No. Go on, and see.</details>
# > <details><summary>About 20</summary>✓ Yes.</details>

# %%
labels = so3.Rooms(100, rank=3, split="test").batch(range(100)).labels.numpy()
floor, wall, ceiling = (so3.INDOOR_CLASSES.index(name) for name in ("floor", "wall", "ceiling"))
lazy = np.where(np.isin(labels, [floor, ceiling]), labels, wall)
accuracy, miou = np.mean(lazy == labels), so3.mean_iou(lazy, labels, 14)
print(f"{accuracy:.0%} of the nodes are right, and the mIoU is {miou:.0f}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert accuracy > 0.7 and miou < 100 * 3 / 13, "most nodes should be right, and the mIoU still low"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Most of the nodes are right. But ten of the 13 classes score 0, so the mean cannot pass 3/13.
#
# </details>

# %% [markdown]
# ### Exercise 8.1: mIoU
#
# Compute it from a confusion matrix. A class that is absent from both the truth and the prediction has an IoU
# of 0/0, and is left out of the mean.


# %% tags=["exercise", "nbval-check-output"]
def mean_iou(confusion):
    """Counts (classes, classes), with the truth along the rows -> mIoU in percent."""
    # BEGIN SOLUTION
    right = np.diag(confusion)
    union = confusion.sum(0) + confusion.sum(1) - right
    return 100 * np.mean(right[union > 0] / union[union > 0])
    # END SOLUTION


check.mean_iou(mean_iou)

# %% [markdown]
# ## The stress test
#
# The paper's section 4.1 defines two scores. **Base mIoU** is on the test set as it is, tilted by up to 35°
# like the training set. **SO(3) mIoU** is the mean over rotations drawn from all orientations. `so3.evaluate`
# computes both, as in lesson 7, and `so3.results` holds its reports for the bundled models on unseen rooms.
#
# A mean hides its terms, so we plot all 30, each against the angle by which it tilts the vertical.
#
# > **Predict.** Suppose that someone reruns the test with ten other rotations. By about how much will the two
# > scores move?
# >
# > <details><summary>Both by a tenth of a point</summary>✗ No. Go on, and see.</details>
# > <details><summary>The baseline's by several points, and the paper's by a tenth</summary>✓ Yes.</details>
# > <details><summary>Both by several points</summary>✗ No. Go on, and see.</details>

# %%
stored = {name: so3.results(name)["scores"]["resampled"] for name in COLOURS}
tilts = np.degrees(np.arccos(rotations.as_matrix()[:, 2, 2]))

fig, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for name, report in stored.items():
    ax.plot(tilts, report["rotation_mious"], "o", color=COLOURS[name], label=name)
    ax.axhline(report["so3_miou"], color=COLOURS[name], linestyle="--", linewidth=1)
ax.set(xlabel="tilt of the rotation (degrees)", ylabel="mIoU", xlim=(0, 180), ylim=(0, 100))
ax.legend(frameon=False, ncols=2, title="dashed: SO(3) mIoU")
plt.show()

# %% tags=["nbval-check-output"]
wobble = {name: report["so3_std"] / np.sqrt(10) for name, report in stored.items()}  # a standard error
for name, report in stored.items():
    scores = f"base {report['base_miou']:.1f}   SO(3) {report['so3_miou']:.1f}"
    print(f"{name:8}  {scores}   ± {wobble[name]:.2f} with ten rotations")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert wobble["baseline"] > 10 * wobble["paper"], "the baseline's score should depend far more on the draw"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The baseline is at its worst on its side. Upside down, the horizon is level again and walls are where walls
# should be, so it recovers a little.
#
# With such a spread, its "SO(3) mIoU" says as much about which rotations were drawn as about the model. The
# paper's code draws ten, and uses the same ten in each of its three repeats. It also draws Euler angles
# uniformly, which is not uniform over orientations (lesson 2). None of that threatens a gap of tens of
# points. It does mean that a few points between two collapsed models, as in the paper's Table 2, may depend
# on the draw.
#
# </details>

# %% [markdown]
# ## The ablation
#
# These are the paper's numbers, copied from its Table 1. Each row keeps the changes above it. They are on
# **Pose35**: real panoramas from the Stanford2D3D dataset, each tilted at random by up to 35°.

# %%
TABLE_1 = {  # base mIoU, SO(3) mIoU: Stanford2D3D under Pose35, at full size
    "baseline": (67.53, 25.26),
    "no-latitude": (68.64, 64.66),  # the latitude encoding is removed
    "quadrature": (70.05, 65.20),  # log ω in the logits, Eq. 5
    "gauge": (70.42, 69.72),  # the gauge-pooled bias, Eq. 13, replaces the chart
    "geodesic": (70.92, 69.90),  # pooling and lifting by Eqs. 14-16
    "paper": (72.03, 70.67),  # the consistency loss, Eq. 19
}
names = ["baseline", "+ no latitude", "+ quadrature", "+ gauge", "+ geodesic", "+ consistency"]

# %% [markdown]
# Ours are the same six designs at size `tiny`, on generated rooms with all 13 classes. They are short runs,
# all with the same budget, so the scores are low. `scripts/evidence.py` made them. Each design was trained
# **twice**, with two seeds, and we plot the means. The paper gives one figure a row.
#
# > **Predict.** Two changes take away the network's knowledge of where north is: no latitude, and the
# > gauge-pooled bias. In the paper the first closes most of the gap between base and SO(3). Which does in our
# > runs?
# >
# > <details><summary>The first, again</summary>✗ No. Go on, and see.</details>
# > <details><summary>Each closes about half</summary>✗ No. Go on, and see.</details>
# > <details><summary>The second</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
evidence = so3.results("evidence")
base, turned = evidence.scores("base_miou"), evidence.scores("so3_miou")
ours = {row: (np.mean(base[row]), np.mean(turned[row])) for row in base}
print("{steps} steps of {batch_size} rooms".format(**evidence["setup"]))
print("seeds:", {row: len(base[row]) for row in TABLE_1})

# %%
fig, axes = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
for ax, table in zip(axes, (TABLE_1, ours), strict=True):
    level, rotated = np.transpose([table[row] for row in TABLE_1])
    ax.hlines(names, rotated, level, color="lightgrey")
    ax.plot(level, names, "o", color="grey", markerfacecolor="none", label="base")
    ax.plot(rotated, names, "o", color="black", markersize=4.5, label="SO(3)")
axes[0].set(title="published: Stanford2D3D, full size", xlabel="mIoU", xlim=(0, 80), ylim=(5.5, -0.5))
axes[1].set(title="ours: generated rooms, tiny", xlabel="mIoU (note the scale)", xlim=(0, 40))
axes[0].legend(frameon=False, loc="lower left")
plt.show()

# %% tags=["nbval-check-output"]
print("share of the base score that survives rotation")
for name, row in zip(names, TABLE_1, strict=True):
    published, measured = (table[row][1] / table[row][0] for table in (TABLE_1, ours))
    print(f"{name:14} published {published:4.0%}   ours {measured:4.0%}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert ours["no-latitude"][1] < 0.5 * ours["no-latitude"][0] and ours["gauge"][1] > 0.95 * ours["gauge"][0], (
    "our gap should close only with the gauge row"
)
assert ours["gauge"][0] < ours["quadrature"][0] - 3, "and that row should cost base mIoU"
assert stored["paper"]["base_miou"] < stored["baseline"]["base_miou"] - 3, "as it does in the bundled models"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Each grey line is the loss under rotation. Both charts start with a long one and end with almost none, so
# the paper's main claim holds on our data too. But they disagree about how we get there.
#
# - **Where the gap closes.** In the paper, removing the latitude encoding does most of the work. In our runs
#   it does little, and the gap closes only when the chart bias goes. That bias is laid out with north at the
#   top, so a network can still learn "the ceiling is *north of* the wall". A compass is enough for a lock.
# - **What it costs.** In the paper, the base score rises at every step. Ours falls when the compass goes, and
#   so does that of the bundled models above, which trained far longer.
#
# We have not found out why the two differ: the data, the size, the optimiser and the length of training are
# all different. That is itself the lesson. An ablation measures what a part is worth *in one setting*.
#
# </details>

# %% [markdown]
# The paper credits its gain in the gauge row to local angular geometry. Lesson 4 showed that the pooled bias
# cannot see angles at all. So that row is better read as *taking a compass away* than as adding anything.
#
# ## Signal and noise
#
# The remaining three steps, quadrature, geodesic sampling and consistency, are small in both charts. Before
# we explain a small step, we should ask whether it would be there again.
#
# ### Exercise 8.2: how big is the noise?
#
# Two runs of one design differ only by luck: the starting weights, and the order of the rooms. Two or three
# runs say little about the spread, so when several designs have been repeated, pool them: take the sample
# variance of each row (dividing by the number of seeds *less one*), average those, and take the square root.


# %% tags=["exercise", "nbval-check-output"]
def seed_noise(scores):
    """scores (designs, seeds) -> the pooled standard deviation of a single run."""
    # BEGIN SOLUTION
    return np.sqrt(scores.var(axis=1, ddof=1).mean())
    # END SOLUTION


check.seed_noise(seed_noise)

# %% [markdown]
# Now for our own runs. One run has the pooled spread $s$, so a mean of two has $s/\sqrt2$, and the difference
# between two such means has $s$ again. Here is each step's gain in SO(3) mIoU, with a band of $\pm 2s$.

# %% tags=["nbval-check-output"]
seeds = np.array([turned[row] for row in TABLE_1])
noise = np.sqrt(np.mean((seeds[:, 0] - seeds[:, 1]) ** 2 / 2))  # exercise 8.2, for two seeds
published, measured = (np.diff([table[row][1] for row in TABLE_1]) for table in (TABLE_1, ours))
print(f"s = {noise:.1f}, pooled over these {len(seeds)} designs")
for name, theirs, gain, pair in zip(names[1:], published, measured, seeds[1:], strict=True):
    print(f"{name:14} published {theirs:+5.1f}   ours {gain:+5.1f}, from {pair[0]:.1f} and {pair[1]:.1f}")

small = [1, 3, 4]  # quadrature, geodesic, consistency
assert measured[2] > 10 * noise and measured[0] > 2 * noise, "two steps should be outside the noise"
assert abs(measured[small]).max() < 2 * noise and abs(published[small]).max() < 1, "and three inside it"

# %%
fig, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
ax.axvspan(-2 * noise, 2 * noise, color="#e5e5e5", label="±2s: what luck alone could give")
ax.axvline(0, color="grey", linewidth=0.8)
ax.bar_label(ax.barh(names[1:], measured, height=0.5, color="black"), fmt="%+.1f", padding=3)
ax.set(xlabel="gain in SO(3) mIoU over the row before", xlim=(-2, 13), ylim=(4.5, -0.5))
ax.legend(frameon=False, loc="lower right")
plt.show()

# %% [markdown]
# Two of our steps are outside the noise, one of them far outside. The three small ones lie inside it, and in
# the paper's table they are under a point too. Neither table can say whether they help. That is not evidence
# that they do nothing: lessons 5 and 6 show what quadrature and geodesic sampling do to the arithmetic, and a
# longer run might reward it.
#
# Remember too that the rows are cumulative. Each gain is measured with the earlier changes already made. When
# two parts leak the same information, as the latitude code and the chart do, the credit can go to whichever
# is removed last.
#
# ## The rivals
#
# An ablation compares a design with its own parts. A sceptic would compare it with something simpler. The
# baseline fails on rotations that it never saw, so why not just *show* it those rotations in training? And
# why use a sphere at all, when an ordinary convolutional U-Net can run on the flat map? The paper's Table 2
# compares four other architectures, and rotation takes them all down to 31 or less. None was trained under
# all rotations.
#
# | Table 2 | SFSS | HEAL-SWIN | Elite360D | SphereUFormer | SO3UFormer |
# |---|---|---|---|---|---|
# | base mIoU | 42.02 | 62.45 | 67.39 | 67.53 | 72.03 |
# | SO(3) mIoU | 30.99 | 30.55 | 25.71 | 25.26 | 70.67 |
#
# So we ran each of the sceptic's suggestions, and the two together, with the budget and seeds of the
# ablation.
#
# > **Predict.** Of the baseline, the paper's model and these three, which is best under rotation?
# >
# > <details><summary>The paper's model</summary>✗ No. Go on, and see.</details>
# > <details><summary>The baseline, shown all rotations</summary>✗ No. Go on, and see.</details>
# > <details><summary>The flat U-Net, shown all rotations</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
rivals = {
    "baseline": "baseline",
    "paper": "paper",
    "augmented": "baseline, any rotation",
    "planar": "U-Net",
    "planar-augmented": "U-Net, any rotation",
}
for row, name in rivals.items():
    print(f"{name:22}  base {ours[row][0]:4.1f}   SO(3) {ours[row][1]:4.1f}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert ours["planar-augmented"][1] > ours["paper"][1] + 10, "the augmented U-Net should win under rotation"
assert ours["planar-augmented"][0] < ours["planar"][0] - 20, "and pay for it on level rooms"
assert (
    ours["augmented"][1] > 0.9 * ours["augmented"][0] and 0 < ours["paper"][1] - ours["augmented"][1] < 3
), "augmentation should close the baseline's gap too"
assert ours["planar"][0] > 1.5 * ours["baseline"][0] and ours["planar"][1] < ours["paper"][1], (
    "the plain U-Net should be best when level, and collapse"
)

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The answers are humbling. Augmentation alone also closes the gap, and comes within a few points of the
# paper's design. What the design adds is robustness without having to learn it, whatever the training data.
# In so short a run the plain U-Net is by far the best on nearly level rooms, though it too collapses. Shown
# all rotations, it gives up over 20 points on level rooms, and still beats the paper's design by over 10
# under rotation. One likely reason is that its filters can pick out oriented edges, which the paper's
# attention cannot. Lesson 9 takes that hint, and lesson 15 returns to this contest.
#
# </details>

# %% [markdown]
# ## The best of 401
#
# There is one more thing to know about the paper's 72.03. In the authors' release, the model is scored on the
# validation set 401 times, and 72.03 is the highest of those scores. The last one is 69.59. Every score is
# the model's true quality plus some luck, so picking the highest picks the luck too.
#
# > **Predict.** A model has stopped improving. Its score is 70, give or take one point of independent noise
# > at each validation. What is the best of 200 validations likely to be?
# >
# > <details><summary>About 70</summary>✗ No. Go on, and see.</details>
# > <details><summary>About 71</summary>✗ No. Go on, and see.</details>
# > <details><summary>Nearly 73</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
validations = np.random.default_rng(0).normal(70, 1, size=(2000, 200))  # 2000 imaginary runs
best = validations.max(axis=1)
print(f"last: {validations[:, -1].mean():.1f}   best: {best.mean():.1f} ± {best.std():.1f}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert best.mean() > 72.5 and best.min() > 71, "the best of many should flatter by over two points"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# This toy overstates the effect, because real scores from neighbouring epochs are correlated, and some of the
# variation between checkpoints is real. But it is the same size as the gap between the paper's best and last
# scores, and larger than most steps of Table 1. The remedy is to choose the checkpoint on one split, and
# report it on another. Our numbers are those of the last weights, so no checkpoint was chosen. Lesson 11
# finds a second reason to read 72.03 with care, in the split itself.
#
# </details>

# %% [markdown]
# ## What to remember
#
# - The collapse and its cure are large, and they repeat on other data. The cure is to remove *every* source
#   of absolute direction: the latitude code and the chart.
# - On our rooms the cure costs accuracy on level pictures. In the paper's runs it does not.
# - A gain of under a point, from one run, is not yet a finding. Ask for the spread over seeds and rotations.
# - Compare with the simplest rival, which here is a planar U-Net with augmentation.
# - Ask which checkpoint was scored, and on what it was chosen.
#
# **Sources.** Tables 1 and 2 and the stress test are from Zhu, Jiang and Fan, *SO3UFormer*
# (arXiv:2602.22867), section 4. The facts about its rotations and its validation are read from the authors'
# release (`zhuqinfeng1999/SO3UFormer`). Our runs are on generated rooms, and say nothing directly about
# Stanford2D3D.
#
# Next: [9. Beyond the paper](09_steering.ipynb)
