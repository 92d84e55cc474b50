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
# # 11. The full run
#
# **You are about to spend hours of GPU time. How do you know that the number at the end will mean anything?**
#
# This lesson rehearses the paper's whole experiment, from files on disk to a score. It runs on a small
# generated tree in Stanford2D3D's format, unless you give it the real one.
#
# By the end you can:
#
# - read Stanford2D3D, build the paper's Pose35 benchmark, and check a split for leaks;
# - validate a run in a minute: overfit a batch, test the symmetry, reload, and resume;
# - start the paper's recipe on one GPU or several.
#
# *About 45 minutes, not counting the real run.*

# %% tags=["setup"]
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from PIL import Image

import so3uformer as so3
import sphereviz
from sphereviz.exercises import full_run as check

# %% [markdown]
# ## The data
#
# Stanford2D3D has 1,413 labelled panoramas of six areas in university buildings. Its licence is for academic
# use, by agreement, so you must request it from its authors. If you have it, set `ROOT` to the folder that
# holds `area_1`, and `LISTS` to the folder with the paper's `stanford2d3d_{train,val,test}.txt`, which come
# with the paper's code. With no `LISTS`, we write lists for the first official fold, which holds out area 5.
# The library's reader has itself been tested only on generated trees, which is one more reason to run the
# checks below.

# %%
ROOT = None  # such as "/data/Stanford2D3D"
LISTS = None  # such as "/data/lists"

scratch = tempfile.TemporaryDirectory()  # deleted when the kernel stops
work = Path(scratch.name)
if ROOT is None:
    ROOT = LISTS = so3.write_stanford2d3d(work / "Stanford2D3D", per_area=2, height=192)
    os.environ["SO3UFORMER_CACHE"] = scratch.name  # decoded panoramas go here, and not under ~/.cache
ROOT = Path(ROOT).expanduser()
if LISTS is None:
    LISTS = work
    for name, split in ("train", "train"), ("val", "test"):
        lines = [f"{entry.photo} {entry.mask}" for entry in so3.Stanford2D3D(ROOT, split).entries]
        (LISTS / f"stanford2d3d_{name}.txt").write_text("\n".join(lines))
LISTS = Path(LISTS).expanduser()

level = so3.Stanford2D3D(ROOT, "train", lists=LISTS, rank=5)
first = level.entries[0]
print(f"{len(level)} training panoramas, such as\n{first.photo}")

# %% [markdown]
# The first check of any run is to **look at what the model will be given**. Below are a photograph, its label
# file as it is on disk, and the labels as the library reads them.

# %%
rgb, labels, _ = level.image(0, height=192)
on_disk = np.asarray(Image.open(ROOT / first.mask).convert("RGB").resize((512, 256), Image.NEAREST))
sphereviz.plot({"photograph": rgb, "label file": on_disk, "labels": labels}, classes=level.classes)

# %% [markdown]
# Two things would catch out a home-made reader. The camera sees neither pole, so the photograph has black
# caps. They must be left unlabelled, or the network is taught that black means ceiling. And the label file's
# colours are not classes. Each is a number in base 256, $65536\,R + 256\,G + B$, which indexes a list of
# object instances. The class is the first word of the instance's name.

# %%
instances = json.loads((ROOT / "assets/semantic_labels.json").read_text())
print(len(instances), "instances:", instances[:3])

# %% [markdown]
# ### Exercise 11.1: decode a label file
#
# Turn the colours into indices. The colour `(13, 13, 13)` means "no data", and is past the end of the list.
# Give any such pixel the index 0, which is the list's "unknown".


# %% tags=["exercise", "nbval-check-output"]
def instance_index(colours, count):
    """colours (H, W, 3) uint8, and the length of the list -> indices (H, W)."""
    # BEGIN SOLUTION
    index = colours.astype(int) @ [65536, 256, 1]
    return np.where(index < count, index, 0)
    # END SOLUTION


check.instance_index(instance_index)

# %% [markdown]
# ### Pose35
#
# The paper does not train on level pictures. It gives each panorama one fixed rotation, about a random axis,
# by an angle drawn uniformly from 0° to 35°, and calls the result **Pose35**. The rotation is seeded by the
# file's path, so everyone gets the same one. Colour is interpolated, labels are not, and the caps turn too.
#
# > **Predict.** The mean angle of rotation is 17.5°. What is the mean *tilt*, the angle by which up moves?
# >
# > <details><summary>Larger</summary>✗ No. Go on, and see.</details>
# > <details><summary>The same</summary>✗ No. Go on, and see.</details>
# > <details><summary>Smaller</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
matrices = np.array([so3.pose35_rotation(f"area_1/pano/rgb/{n}.png") for n in range(2000)])
tilts = np.degrees(np.arccos(matrices[:, 2, 2].clip(max=1)))
print(f"mean tilt {tilts.mean():.0f}°; {np.mean(tilts < 10):.0%} of the panoramas are within 10° of level")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert tilts.max() <= 35 and tilts.mean() < 15, "the mean tilt should be well under the mean angle"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Smaller, because the part of a rotation that is about the vertical tilts nothing. Pose35 is mild, and
# latitude is still a good cue in it.
#
# </details>

# %% [markdown]
# `pose35_seed=0` applies Pose35 while reading.

# %%
tilted = so3.Stanford2D3D(ROOT, "train", lists=LISTS, pose35_seed=0, rank=5)
rgb, labels, up = tilted.image(0, height=192)
assert np.allclose(up, so3.pose35_rotation(first.photo)[:, 2], atol=1e-6), "up should turn with the picture"
sphereviz.plot({"Pose35": rgb, "its labels": labels}, classes=tilted.classes)

# %% [markdown]
# ### Exercise 11.2: look for a leak
#
# Most rooms were photographed from several spots. If one room is on both sides of a split, the score measures
# memory as well as skill. A path reads `area_1/pano/rgb/camera_<32 hex digits>_office_12_frame_..._rgb.png`,
# where `office_12` is the room. Every area numbers its own rooms from 1.


# %% tags=["exercise", "nbval-check-output"]
def leaked(train_paths, val_paths):
    """Two lists of paths -> how many validation panoramas are of a room that is also trained on."""

    # BEGIN SOLUTION
    def room(path):
        area, *_, name = path.split("/")
        return area, *name.split("_")[2:4]

    seen = {room(path) for path in train_paths}
    return sum(room(path) in seen for path in val_paths)
    # END SOLUTION


check.leaked(leaked)

# %% [markdown]
# If you have the paper's lists, run your function on them. In the release that we examined, 38 of the 40
# validation panoramas are of rooms in the training list. That is why its scores cannot be set beside those on
# the official folds (`fold=1`, `2` or `3`), which hold out whole areas.
#
# ## Four checks before a long run
#
# Each check takes seconds, has a known right answer, and catches its own family of bugs. We run them on a
# `tiny` model and a few panoramas, chosen by writing shorter list files.


# %%
def shortlist(count):
    """A folder of list files that hold only the first `count` lines of the real ones."""
    folder = work / f"first-{count}"
    folder.mkdir(exist_ok=True)
    for name in ("stanford2d3d_train.txt", "stanford2d3d_val.txt"):
        (folder / name).write_text("\n".join((LISTS / name).read_text().splitlines()[:count]))
    return folder


def few(split, count):
    return so3.Stanford2D3D(ROOT, split, lists=shortlist(count), pose35_seed=0, rank=5)


def fresh(variant="paper"):
    torch.manual_seed(0)
    return so3.build(variant, size="tiny")


# %% [markdown]
# ### 1. Overfit one batch
#
# A network with over half a million parameters must be able to memorise one picture. If it cannot, then
# gradients are not reaching the weights, or the rate is wrong, or the labels change between steps, and no
# amount of data will help. We turn augmentation off, and use the fast recipe to save time.
#
# > **Predict.** An untrained network gives its 14 classes about equal probability. What is its cross-entropy?
# >
# > <details><summary>About 1</summary>✗ No. Go on, and see.</details>
# > <details><summary>About 2.6</summary>✓ Yes.</details>
# > <details><summary>About 14</summary>✗ No. Go on, and see.</details>

# %%
one = few("train", 1)
run = so3.train(fresh(), one, steps=120, batch_size=1, rotate="none", flip=False, log_every=1, progress=False)
steps, losses = run.curve("segmentation")

fig, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
ax.plot(steps, losses, color="#0072b2")
ax.axhline(np.log(14), color="grey", linestyle="--", label="ln 14: a uniform guess")
ax.set(xlabel="step", ylabel="cross-entropy", ylim=(0, 3))
ax.legend(frameon=False, loc="center right")
plt.show()

# %% tags=["nbval-check-output"]
model, (rgb, labels, _) = run.model, one[0]
right = (model.predict(rgb).labels == labels)[labels != so3.UNLABELLED].float().mean()
print("It can overfit.")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert abs(losses[0] - np.log(14)) < 0.2, "the loss should start at that of a uniform guess"
assert losses[-1] < 0.4 and right > 0.85, "and one picture should be learned almost by heart"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# It starts at ln 14, about 2.6, which is what equal probabilities cost. It does not reach zero. The network
# works one rank below its input and interpolates its logits, so it cannot draw a chair leg that is one node
# wide.
#
# </details>

# %% [markdown]
# ### 2. Symmetry
#
# A change to the code can let the coordinates back in, and the training loss will only look better for it.
# Use a symmetry of the mesh, so that resampling plays no part, and know what to expect. The steered model is
# exact. The paper's is not, because of its ties (lesson 6), but it must give a constant answer to a blank
# picture (lesson 0). The baseline is the control: a test that it passes is not testing anything.

# %% tags=["nbval-check-output"]
upside_down = np.diag([1.0, -1.0, -1.0])  # a half turn that takes nodes to nodes


def symmetric(model, x):
    return so3.equivariance_error(lambda x: model.predict(x).logits, x, upside_down).error < 1e-4


models = {"baseline": fresh("baseline"), "paper": model, "steered": fresh("steered")}
passes = {name: (symmetric(m, torch.full_like(rgb, 0.5)), symmetric(m, rgb)) for name, m in models.items()}
assert passes == {"baseline": (False, False), "paper": (True, False), "steered": (True, True)}, (
    "each design should be as symmetric as it claims, and no more"
)
for name, (blank, room) in passes.items():
    print(f"{name:8}  exact on a blank picture: {blank!s:5}  on a room: {room}")

# %% [markdown]
# ### 3. Reloading gives the same score
#
# What you publish is a file. A forgotten setting, or a table that is rebuilt differently on loading, makes
# the file another model than the one you measured.

# %% tags=["nbval-check-output"]
so3.save(model, work / "model.safetensors")
before, after = (
    so3.evaluate(m, one, rotations=2, tilts=(), device="cpu", progress=False)
    for m in (model, so3.load(work / "model.safetensors"))
)
assert (before.confusions == after.confusions).all(), "the reloaded model should give the same answers"
print("The confusion matrices are identical.")

# %% [markdown]
# ### 4. Resuming changes nothing
#
# Long runs get interrupted. With `out=`, the library keeps a checkpoint there, and the same call again
# carries on from it. We stop one run halfway, as Ctrl-C would, and compare it with one that was left alone.
#
# > **Predict.** Besides the weights, what must the checkpoint hold for the two to end *exactly* alike?
# >
# > <details><summary>Nothing more</summary>✗ No. Go on, and see.</details>
# > <details><summary>The step's number</summary>✗ No. Go on, and see.</details>
# > <details><summary>The step's number, and the optimiser's state</summary>✓ Yes.</details>

# %%
recipe = {"preset": "paper", "steps": 6, "batch_size": 4, "log_every": 1, "device": "cpu", "progress": False}
four, out = few("train", 4), Path(tempfile.mkdtemp(dir=work))


def pull_the_plug(run):
    if run.step == 3:
        raise KeyboardInterrupt


unbroken = so3.train(fresh(), four, **recipe)
stopped = so3.train(fresh(), four, out=out, callback=pull_the_plug, **recipe)
resumed = so3.train(fresh(), four, out=out, **recipe)

# %% tags=["nbval-check-output"]
print("Equal to the last bit. The folder holds", *sorted(p.name for p in out.glob("[!.]*")))

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert stopped.interrupted and (stopped.step, resumed.step) == (3, 6), (
    "the run should stop at step 3, and resume to step 6"
)
assert all(map(torch.equal, unbroken.model.parameters(), resumed.model.parameters())), (
    "resuming should change no weight"
)

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# It needs Adam's running averages, the position in the schedule and in the data, and the state of the random
# draws. Here the last three all follow from the seed and the step's number. (On a GPU, sums are taken in no
# fixed order, so expect agreement only to rounding.)
#
# </details>

# %% [markdown]
# ## Several GPUs
#
# `torchrun` starts one copy of a program for each GPU. Every copy holds the whole model and takes its share
# of the batch, and their gradients are added before the step. The loss is a mean over the labelled nodes of
# the *whole* batch, so the result should not depend on the number of copies. That can be tested with no GPU:
# we repeat the run above from the command line, as two CPU processes.

# %%
torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
data = ["--data", ROOT, "--lists", shortlist(4), "--pose35", "--out", work / "two"]
options = "--model paper --size tiny --preset paper --steps 6 --batch-size 4 --log-every 1 --device cpu"
command = [*torchrun, "--nproc-per-node", "2", "-m", "so3uformer", "train", *data, *options.split()]
ended = subprocess.run([*command, "--validate-every", "6"], capture_output=True, text=True)
assert ended.returncode == 0, ended.stderr

# %% tags=["nbval-check-output"]
records = [json.loads(line) for line in (work / "two/metrics.jsonl").read_text().splitlines()]
assert np.allclose([record["loss"] for record in records], unbroken.curve("loss")[1], rtol=1e-4), (
    "two processes should give the losses of one"
)
print(f"Two processes and one agree on the loss at all {len(records)} steps.")

# %% [markdown]
# ## The run itself
#
# The preset `"paper"` is the recipe of the paper's section 4.1: 400 epochs of Adam at a constant rate of
# $10^{-4}$, batches of 32, a random yaw and mirror, and the objective
#
# $$\text{Loss} = \text{Loss}_\text{seg} + \lambda\, \text{Loss}_\text{eq} \qquad \text{(Eq. 20)}$$
#
# with plain cross-entropy as $\text{Loss}_\text{seg}$. With the real data and a GPU, set `FULL = True`. If
# the kernel dies, run the notebook again, and the run resumes. As it stands, the cell is a dress rehearsal of
# a few steps on a few panoramas. Its scores are those of an untrained model, and unless you set `ROOT`, the
# "Stanford2D3D" in its report is our generated tree.

# %%
FULL = False

if FULL:
    size, lists, out, changes = "full", LISTS, Path("runs/paper"), {}
else:
    size, lists, out = "tiny", shortlist(4), work / "rehearsal"
    changes = {"epochs": 2, "batch_size": 2, "validate_every": 2, "progress": False}

torch.manual_seed(0)
train, val = (so3.Stanford2D3D(ROOT, split, lists=lists, pose35_seed=0) for split in ("train", "val"))
run = so3.train(so3.build("paper", size), train, preset="paper", validation=val, out=out, **changes)
so3.evaluate(run.model, val, rotations=30, progress=FULL)

# %% [markdown]
# The report's first line says which weights it scored. `run.model` has the last ones, and `run.best` those
# with the highest validation score. Lesson 8 showed why the best should be reported only on *another* split.
#
# On a server, use the command line. These train the paper's model on two GPUs, score it, and train all six
# rows of Table 1. Repeat a command to resume it. `--published` names a copy of the authors' repository, and
# takes from it their lists and their fixed mask, so that the scores can be set beside theirs.
#
# ```sh
# torchrun --nproc-per-node 2 -m so3uformer train --model paper --preset paper \
#     --data Stanford2D3D --published SO3UFormer --out runs/paper
# so3uformer evaluate runs/paper/last.safetensors \
#     --data Stanford2D3D --published SO3UFormer
# torchrun --nproc-per-node 2 -m so3uformer ablate --preset paper \
#     --data Stanford2D3D --published SO3UFormer --out runs/table1
# ```
#
# - **Out of memory?** `--accumulate 4` splits each batch, and `--checkpoint-blocks` recomputes activations.
#   Neither changes the gradient.
# - **Precision.** The default is bfloat16 on a GPU that has it. `--precision float32` turns that off.
# - **A slow start** is the decoding. Each file is decoded once, into a cache that later runs share.
# - **A loss that is not finite** stops the run, which names the step and keeps its last good checkpoint.
#
# These commands have not been run on Stanford2D3D itself, nor on more than one GPU.

# %% [markdown]
# ## What to remember
#
# - Look at the decoded data, and check the split for shared rooms.
# - Before a long run: overfit one batch, test the symmetry against a control, reload, and resume.
# - The number of processes, accumulation and resuming should not change the result. Test that they do not.
# - With a score, report the split, which weights, how many rotations, and how many seeds.
#
# **Sources.** Stanford2D3D is by Armeni et al., *Joint 2D-3D-semantic data for indoor scene understanding*
# (2017). Pose35 and the recipe are from section 4.1 of Zhu, Jiang and Fan, *SO3UFormer* (arXiv:2602.22867).
# Checking the first loss and overfitting a batch are old advice, collected in Karpathy's *A recipe for
# training neural networks* (2019).
#
# Next: [12. Harmonics and Wigner matrices](12_harmonics.ipynb)
