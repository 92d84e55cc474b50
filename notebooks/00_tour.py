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
# # 0. The tour
#
# **Tilt the camera. Does a neural network still know the floor from the ceiling?** Click the cell below and
# press Shift+Enter, then drag any globe. By the end you can show the failure, measure it and name its cause.
# *About 5 minutes.*

# %% tags=["setup"]
import numpy as np

import so3uformer as so3
import sphereviz
from sphereviz.exercises import tour as check

demo = sphereviz.rotation()
demo

# %% [markdown]
# ## What you are looking at
#
# A 360° camera sees in every direction, so its picture is a sphere. Three networks label each point of it as
# floor, wall, door, chair and so on, and they run again each time you turn it. The score, **mIoU**, is the
# overlap between prediction and truth, averaged over the classes. 100 is perfect.
#
# | model | what it is told about direction |
# |---|---|
# | `baseline` | each point's latitude, and which way is north (SphereUFormer) |
# | `paper` | only how far apart points are (SO3UFormer) |
# | `steered` | nothing more than `paper`, but it works out directions, and up, from the picture |
#
# All three are small, and learned from the same computer-generated rooms, tilted by 35° at most. None was
# ever given labels for a room upside down. (In training, `steered` was also told the true up, to learn from.)
#
# Every lesson asks you to predict before you run. Click your answer, run the cells below it, and then open
# **Why**. The folded cell between them checks that what we claim is true on your machine.
#
# > **Predict.** Upside down, every colour and every shape is still there. How much of its score does each
# > model keep?
# >
# > <details><summary>All three keep nearly all of it</summary>✗ No. Go on, and see.</details>
# > <details><summary>One loses over half, and two keep nearly all</summary>✓ Yes.</details>
# > <details><summary>All three lose over half</summary>✗ No. Go on, and see.</details>

# %%
demo.load(4)  # back to the first room: code can work the controls too
level = demo.scores
demo.set(roll=180)
flipped, snapshot = demo.scores, sphereviz.plot(demo, title="Upside down")
demo.set(roll=0)

for name in level:
    print(f"{name:>8}: {level[name]:3.0f} mIoU level, {flipped[name]:3.0f} upside down")
snapshot

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert flipped["baseline"] < 0.5 * level["baseline"], "the baseline should lose over half"
assert all(flipped[name] > 0.85 * level[name] for name in ("paper", "steered")), (
    "the others should hardly change"
)

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The baseline collapses, and the other two hardly notice. The paper calls this the **gravity lock**.
#
# </details>

# %% [markdown]
# ## A shortcut
#
# In every training picture the floor was near the bottom. A network that is told its latitude can use that,
# and skip the harder job of learning what a floor looks like. There is a quick way to catch it in the act.
#
# > **Predict.** We show each model a sphere of plain grey, with nothing in it. What will it see?
# >
# > <details><summary>Each gives one label everywhere</summary>✗ No. Go on, and see.</details>
# > <details><summary>Each gives random speckle</summary>✗ No. Go on, and see.</details>
# > <details><summary>The baseline sees bands, and the others one label</summary>✓ Yes.</details>

# %%
models = {name: so3.load(name) for name in ("baseline", "paper", "steered")}
grey = np.full((len(so3.icosphere(models["paper"].config.rank)), 3), 0.5, np.float32)
seen = {name: model.predict(grey).labels for name, model in models.items()}

sphereviz.plot(seen, classes=so3.INDOOR_CLASSES, title="Labels for a blank picture, as world maps")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert len(set(seen["baseline"])) > 1, "the baseline should give several labels"
assert len(set(seen["paper"])) == len(set(seen["steered"])) == 1, "the others should give one"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The baseline sees a floor and a ceiling that are not there. Its answer changes with latitude, though nothing
# in the picture does. The other two give one answer everywhere. They have to: turning a blank picture changes
# nothing, so it must not change their labels.
#
# Why does the baseline paint floor at the very top, too? It is told its latitude as a set of waves, and the
# slowest of them repeats once from pole to pole. So the two poles get partly the same code, and the network
# has left it to the picture to tell them apart. A blank picture does not.
#
# </details>

# %% [markdown]
# That is the property this course is about. A network $f$ is **equivariant** if, for any rotation $R$ and
# picture $x$, turning the picture just turns the answer:
#
# $$f(R\,x) = R\,f(x)$$
#
# Switch on **Turn predictions back** in the demo and drag. An equivariant model's labels stand still.
#
# ## Your turn
#
# Each exercise is a function to complete. The last line of its cell checks it, and explains what is wrong.
#
# ### Exercise 0.1: turn the room over
#
# `so3.yaw_pitch_roll(yaw, pitch, roll)` makes a rotation from three angles in degrees. Return one that swaps
# the floor and the ceiling. The demo's sliders show what each angle does.


# %% tags=["exercise", "nbval-check-output"]
def upside_down():
    # BEGIN SOLUTION
    return so3.yaw_pitch_roll(roll=180)
    # END SOLUTION


check.upside_down(upside_down)

# %% [markdown]
# ### Exercise 0.2: a model that never looks
#
# How far does the shortcut go? Label a point from its height `z` alone, which runs from −1 straight down to
# +1 straight up. Return `"floor"`, `"wall"` or `"ceiling"`. The check tries your rule on some rooms.


# %% tags=["exercise", "nbval-check-output"]
def blind_guess(z):
    # BEGIN SOLUTION
    return "floor" if z < -0.4 else "ceiling" if z > 0.4 else "wall"
    # END SOLUTION


check.blind_guess(blind_guess)

# %% [markdown]
# ## What to remember
#
# - A network that is given coordinates uses them as a shortcut, and fails when the camera tilts.
# - An equivariant network cannot take that shortcut. What it learns in one orientation holds in all of them.
# - These scores are for one generated room, and lesson 8 has the averages over many. The demo's **Scene**
#   menu also has real photographs, which these small models find much harder, and **Upload** takes a panorama
#   of your own.
#
# ## The course
#
# You need some PyTorch and linear algebra. The geometry is taught as it comes, and the
# [glossary](glossary.md) has every term and symbol. The **full track** is all the lessons in order, about ten
# hours. The **short track** is those marked ★, about three.
#
# | part | lesson | its question |
# |---|---|---|
# | geometry | [1. Pictures on a sphere](01_pictures.ipynb) | How do you store a picture that has no edges? |
# | | ★ [2. Rotations](02_rotations.ipynb) | How do you test that a function respects them? |
# | | ★ [3. Tangent planes and gauges](03_gauges.ipynb) | What does "to the left" mean on a sphere? |
# | the paper | ★ [4. Gauge pooling](04_gauge_pooling.ipynb) | What is left of a direction's average? |
# | | [5. Attention on the sphere](05_attention.ipynb) | How does a node choose what to listen to? |
# | | [6. Across scales](06_scales.ipynb) | Can you shrink a sphere and keep its symmetry? |
# | | ★ [7. The gravity lock](07_gravity_lock.ipynb) | Can you cause the collapse, and cure it? |
# | | [8. What each part buys](08_ablation.ipynb) | Which of the paper's changes matter? |
# | practice | [9. Beyond the paper](09_steering.ipynb) | Can a network find directions in the picture? |
# | | [10. Your own data](10_your_data.ipynb) | When is latitude a fair cue? |
# | | [11. The full run](11_full_run.ipynb) | How do you train at full size, and trust it? |
# | the field | [12. Harmonics](12_harmonics.ipynb) | Can a picture be turned with no loss at all? |
# | | [13. Convolution](13_convolution.ipynb) | What can a filter on a sphere see? |
# | | [14. Build your own](14_build_your_own.ipynb) | Can you design a network and trust its symmetry? |
# | | ★ [15. Three ways](15_three_ways.ipynb) | Augment, build it in, or level first? |
#
# Lessons 12 and 13 need only lessons 1 to 4, so take them early if you want the standard theory first.
#
# **Sources.** "The paper", here and in every lesson, is Zhu, Jiang and Fan, *SO3UFormer: Learning Intrinsic
# Spherical Features for Rotation-Robust Panoramic Segmentation* (arXiv:2602.22867), and equation numbers are
# theirs. The baseline is Benny and Wolf's SphereUFormer (CVPR 2025).
#
# Next: [1. Pictures on a sphere](01_pictures.ipynb)
