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
# # 10. Your own data
#
# **Does any of this work on a real photograph, and is equivariance right for your problem?**
#
# So far nearly every picture came from one generator. This lesson goes outside it three times: to a
# photograph, to a folder with other labels, and to a planet.
#
# By the end you can:
#
# - segment and level a 360° photograph, and check the result without any labels;
# - put your own labelled panoramas in a folder, and fine-tune a model on them;
# - decide which rotations your task should be equivariant to.
#
# *About 40 minutes.*

# %% tags=["setup"]
import os
import tempfile
from pathlib import Path

import numpy as np
import torch
from IPython.display import display
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import so3uformer as so3
import sphereviz
from sphereviz.exercises import your_data as check

# %% [markdown]
# ## A photograph
#
# A 360° camera, or a phone's photo-sphere mode, saves an equirectangular image twice as wide as it is high.
# Put the path of yours in `PHOTO`. It should be indoors, because the models know only indoor classes. Ours is
# a hotel room, which we tilt as a careless hand might have.
#
# > **Predict.** The model has seen only generated rooms. Which will survive the move to a real one better?
# >
# > <details><summary>The floor, walls and ceiling</summary>✓ Yes.</details>
# > <details><summary>The furniture</summary>✗ No. Go on, and see.</details>

# %%
SAMPLE = so3.sample_panoramas()["hotel_room"]
PHOTO = SAMPLE  # or Path("my_room.jpg")
FOV = None  # for a phone's sweep, the degrees from left to right, such as 180

photo = so3.read_panorama(PHOTO, fov=FOV)  # .rgb, (H, W, 3) in [0, 1], and .valid, where it shows anything
turn = so3.yaw_pitch_roll(pitch=40, roll=25)
tilted = photo.rotated(turn)
result = so3.segment(tilted, model="steered")
result

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Look at the mistakes as well as the successes: a generator teaches the layout of a room more easily than the
# look of real furniture. (There is no class for beds, which count as sofas.)
#
# </details>

# %% [markdown]
# `segment` filters the photograph down to the model's icosphere, runs the network, and interpolates the
# logits back to the pixels. `result.labels` holds a class for each pixel.
#
# The model also reports where up is, fitted to the picture's straight edges, and that is enough to level it.
# A narrow sweep may have too few, and then `result.up` is `None`.

# %%
levelled = {} if result.up is None else {"levelled by the inferred up": result.levelled().rgb}
sphereviz.plot({"as given": tilted.rgb} | levelled)

# %% [markdown]
# ### Exercise 10.1: level it yourself
#
# Write a rotation that takes a unit vector `up` to $+z$. `Rotation.from_rotvec(angle * axis)` turns by
# `angle` radians about a unit `axis`, by the right-hand rule. You may assume that `up` is not exactly
# vertical.


# %% tags=["exercise", "nbval-check-output"]
def levelling(up):
    """A unit vector (3,) -> a scipy Rotation R with R·up = (0, 0, 1)."""
    # BEGIN SOLUTION
    axis = np.cross(up, [0, 0, 1])
    return Rotation.from_rotvec(np.arccos(up[2]) * axis / np.linalg.norm(axis))
    # END SOLUTION


check.levelling(levelling)

# %% [markdown]
# ### Checking without labels
#
# Nobody has labelled your photograph, so we cannot compute its mIoU. Symmetry still gives two tests. If the
# original was level, we know where up went. And the labels of the tilted picture, turned back, should be
# those of the original:
#
# $$\hat{u}(R\,x) = R\,(0, 0, 1), \qquad R^{-1} f(R\,x) = f(x)$$
#
# The second is what Eq. 19 asks of the logits in training. We weigh the pixels by area, as in lesson 1.

# %%
up_error = (
    np.nan if result.up is None else np.degrees(so3.geodesic_distance(result.up, turn.apply([0, 0, 1])))
)
same = so3.rotate_equirect(result.labels, turn.inv()) == so3.segment(photo, model="steered").labels
area = np.sqrt(1 - so3.pixel_directions(len(same))[..., 2] ** 2)
agreement = np.average(same, weights=area * photo.valid)

found = "no up was found" if result.up is None else f"up is off by {up_error:.1f}°"
print(f"{found}, and {agreement:.0%} of the picture keeps its label")
if PHOTO == SAMPLE:
    assert up_error < 2 and agreement > 0.8, "on our photograph both tests should pass"

# %% [markdown]
# Passing is necessary and not sufficient: a model that called everything "wall" would agree with itself
# perfectly. And this room is not a fair sample, because it was consulted while the generator was designed.
# `scripts/score_photos.py` also scores photographs that were not.
#
# There is also a model called `photo`, which feeds the steered network with features from DINOv2, a network
# pretrained on real images. It needs the package's `photo` extra, and one download of 88 MB. The next cell
# uses it if it is already on your machine. To allow the download, delete the cell's first line and restart
# the kernel.

# %%
os.environ["HF_HUB_OFFLINE"] = "1"
try:
    display(so3.segment(tilted, model="photo"))
except OSError as reason:
    print("Skipped:", reason)

# %% [markdown]
# ## A labelled folder
#
# Suppose that you are building a cleaning robot, and need three classes of your own. The library reads this:
#
# ```text
# classes.txt               one name a line, for the ids 0, 1, 2, ...
# train/images/hall.jpg     an equirectangular photograph
# train/masks/hall.png      the same name, and one class id in each pixel
# val/images/, val/masks/   the same again, from other rooms
# ```
#
# You make the split yourself, because only you know which pictures show the same room. We will fill such a
# folder with generated rooms, so that you can see every file being written.

# %%
scratch = tempfile.TemporaryDirectory()  # deleted when the kernel stops
example = Path(scratch.name) / "robot"  # leave this one; your own folder comes further down
os.environ["SO3UFORMER_CACHE"] = scratch.name  # decoded panoramas go here, and not under ~/.cache

building = ["wall", "ceiling", "beam", "column", "door", "window", "board"]
robot_id = np.array([0 if name == "floor" else 1 if name in building else 2 for name in so3.INDOOR_CLASSES])
example.mkdir()
(example / "classes.txt").write_text("drivable\nbuilding\nobstacle\n")

for split, count in ("train", 12), ("val", 4):
    (example / split / "images").mkdir(parents=True)
    (example / split / "masks").mkdir()
    for i in range(count):
        rgb, labels, _ = so3.Rooms(count, seed=10, max_tilt=0, split=split).image(i, height=160)
        Image.fromarray(np.uint8(255 * rgb)).save(example / split / f"images/{i}.jpg", quality=95)
        Image.fromarray(np.uint8(robot_id[labels])).save(example / split / f"masks/{i}.png")

# %% [markdown]
# A mask holds *names written as numbers*, and names must never be averaged. Halfway between class 0 and class
# 2 is not class 1. So a mask is never saved as JPEG, and never resized with interpolation.
#
# > **Predict.** A labelling tool has written 255 in one pixel of one mask, to mean "not sure". What should
# > the reader do?
# >
# > <details><summary>Skip the pixel</summary>✗ No. Go on, and see.</details>
# > <details><summary>Skip the file</summary>✗ No. Go on, and see.</details>
# > <details><summary>Stop</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
spoilt = Path(scratch.name) / "robot/train/masks/3.png"
mask = Image.open(spoilt).copy()
mask.putpixel((100, 80), 255)
mask.save(spoilt)

try:
    so3.LabelledFolder(example, "train")[0]
except ValueError as error:
    print(Path(str(error)).name)  # without the temporary folder's path

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# It stops, before any training, and names the file. A guess could silently cost you a class.
#
# </details>

# %% [markdown]
# ### Your own folder
#
# To use your own panoramas, change the four lines below. Your folder is only read. `IGNORE` is the id that
# means "no label", and `LEVEL` says that the camera was upright, so that true up is known.

# %%
FOLDER = example  # or "my_panoramas"
IGNORE = 255  # or None
LEVEL = True
MODEL_FILE = Path(scratch.name) / "robot.safetensors"  # to keep the model, "my_model.safetensors"

train, val = (
    so3.LabelledFolder(FOLDER, split, ignore=IGNORE, level=LEVEL, rank=6) for split in ("train", "val")
)
print(len(train), "panoramas to train on and", len(val), "to validate on, with", train.classes)

# %% [markdown]
# ### Exercise 10.2: from colours to ids
#
# Many labelling tools export a *colour* picture. The reader takes one only if `classes.txt` gives every
# colour, as in `floor:0,128,0`. Convert one yourself, so that a pixel whose colour is not exactly in the
# palette, as on a smoothed border, gets `so3.UNLABELLED`.


# %% tags=["exercise", "nbval-check-output"]
def mask_ids(colours, palette):
    """colours (H, W, 3) and the colour of each class (classes, 3), both uint8 -> ids (H, W)."""
    # BEGIN SOLUTION
    matches = (colours[:, :, None] == palette).all(-1)
    return np.where(matches.any(-1), matches.argmax(-1), so3.UNLABELLED)
    # END SOLUTION


check.mask_ids(mask_ids)

# %% [markdown]
# ### Fine-tuning
#
# Twelve pictures are far too few to train a network from scratch. They are enough to fit a new last layer on
# features that are already good. `with_classes` copies a model with a head for other classes, and we freeze
# the rest.
#
# > **Predict.** Our twelve pictures are level, as in lesson 7. Will the new model be locked to gravity?
# >
# > <details><summary>Yes</summary>✗ No. Go on, and see.</details>
# > <details><summary>No</summary>✓ Yes.</details>

# %%
torch.manual_seed(0)
robot = so3.load("steered").with_classes(train.classes, train.ignore_index)
robot.requires_grad_(False)
robot.head.requires_grad_(True)
so3.train(robot, train, steps=40, batch_size=1, learning_rate=0.02, progress=False)

report = so3.evaluate(robot, val, rotations=3, tilts=(), progress=False)
print(f"base mIoU {report.base_miou:.0f}, SO(3) mIoU {report.so3_miou:.0f}")

# %%
rgb, truth, _ = val[0]
sphereviz.plot({"unseen": rgb, "truth": truth, "predicted": robot.predict(rgb).labels}, classes=val.classes)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
if example == FOLDER:  # your own pictures may score anything
    assert report.base_miou > 60, "the new last layer should have learned"
    assert report.so3_miou > report.base_miou - 5, "and should not be locked to gravity"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# It is not locked: the two scores agree. The symmetry is in the design, and no training data can remove it.
#
# </details>

# %% [markdown]
# Our score is flattering: these rooms come from the generator that the features were trained on. With real
# photographs, label more of them and train all the layers, which for trained weights is done at a low rate by
# default. From a terminal, that is
#
# ```sh
# so3uformer train --data robot --ignore 255 --level --weights steered --out runs/robot
# ```
#
# A saved model holds its classes and its design, so one file is all that `segment`, the explorers or a
# colleague need.

# %%
so3.save(robot, MODEL_FILE)
so3.segment(photo, model=MODEL_FILE)

# %% [markdown]
# ## The Earth: when latitude is the truth
#
# It would be easy to leave this course believing that coordinates are always a cheat. Here is a real dataset
# in which they are not: a satellite picture of the Earth, labelled with the ocean and five kinds of climate.
# There is only one Earth, so we split it by longitude, and hold out most of the Americas for the test. (The
# narrower gap, over East Asia, is the validation region.)

# %%
known, held_out = so3.Earth("train", count=1)[0], so3.Earth("test", count=1)[0]
panels = {"the picture": known.rgb, "training labels": known.labels, "test labels": held_out.labels}
sphereviz.plot(panels, classes=so3.Earth.classes)

# %% [markdown]
# To measure what a cue is worth, use a classifier too simple to have quirks of its own: each node takes the
# commonest label among the 15 training nodes that resemble it most. We compare nodes by their distance from
# the equator, by their colour, and by both.
#
# > **Predict.** Forest in Canada and forest in Brazil are much the same green. Which scores best?
# >
# > <details><summary>Latitude</summary>✗ No. Go on, and see.</details>
# > <details><summary>Colour, and latitude adds nothing to it</summary>✗ No. Go on, and see.</details>
# > <details><summary>Both, by a wide margin</summary>✓ Yes.</details>


# %%
def neighbour_vote(features):
    labelled = known.labels.numpy() != so3.UNLABELLED
    nearest = KDTree(features[labelled]).query(features, k=15)[1]
    votes = np.eye(6)[known.labels.numpy()[labelled][nearest]].sum(1)
    return so3.mean_iou(votes.argmax(1), held_out.labels, 6)


colour, from_equator = known.rgb.numpy(), abs(so3.icosphere(5).points[:, 2:])
cues = {"latitude": from_equator, "colour": colour, "both": np.hstack([colour, from_equator / 2])}
scores = {name: neighbour_vote(features) for name, features in cues.items()}
for name, score in scores.items():
    print(f"{name:8}  {score:.0f} mIoU")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert scores["both"] > scores["colour"] + 8 > scores["latitude"] + 8, "latitude should add a lot to colour"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Latitude adds a lot to colour, on a continent whose labels were never seen. It is not a habit of the
# photographer, as it was in the rooms. It is a *cause*: it sets how much sunlight a place gets. And it is
# always known, since nobody is handed a map of the Earth with an unknown north. To demand equivariance to all
# rotations here is to throw information away for the sake of a situation that never arises.
#
# </details>

# %% [markdown]
# The networks take this dataset as they take any other. Here are two very small ones.

# %%
train, test = so3.Earth("train", count=16, rank=4), so3.Earth("test", rank=4)
reports = {}
for variant in ("baseline", "paper"):
    torch.manual_seed(0)
    model = so3.build(variant, size="tiny", rank=4, widths=(32, 64), classes=train.classes)
    so3.train(model, train, steps=150, batch_size=2, progress=False)
    report = reports[variant] = so3.evaluate(model, test, rotations=4, tilts=(), progress=False)
    print(f"{variant:8}  base {report.base_miou:.0f}   SO(3) {report.so3_miou:.0f}")

assert reports["baseline"].so3_miou < reports["baseline"].base_miou - 15, (
    "the baseline should fail the stress test"
)
assert reports["baseline"].base_miou < reports["paper"].base_miou + 8, (
    "and have no clear lead on the map as it is"
)

# %% [markdown]
# The baseline fails the stress test again, and this time *it does not matter*. The test asks about maps that
# will never arrive, so only the base score counts.
#
# Yet the baseline has no clear lead in that score either. A true cue is not automatically a well-used one.
# The run is short, and with a single planet to learn from, a fine latitude code may also memorise accidents,
# such as the Sahara's belt, that do not hold in the Americas. (Look at `class_iou["arid"]` in the two
# reports.) Our voter had one smooth number, the same in both hemispheres, and so had the right symmetry built
# in.
#
# ### Exercise 10.3: the symmetry of the task
#
# Say that climate depends on the distance from the equator, and on nothing else about position. Which
# rotations and mirrors are then symmetries of the task? Write the test.


# %% tags=["exercise", "nbval-check-output"]
def keeps_climate(matrix):
    """An orthogonal (3, 3) matrix -> True if it keeps every point's distance from the equator."""
    # BEGIN SOLUTION
    return np.isclose(abs(matrix[2, 2]), 1)
    # END SOLUTION


check.keeps_climate(keeps_climate)

# %% [markdown]
# ## What to remember
#
# - Symmetry lets you test a model on unlabelled pictures. It shows consistency, and not correctness.
# - Masks hold ids, which are never blended. Split by room or by region, and not picture by picture.
# - A model that is equivariant by design stays so when it is fine-tuned on level pictures.
# - Choose the symmetry of the *task*. Ask: if the input were turned, would the right answer only turn with
#   it? And will such inputs ever arrive?
#
# **Sources.** The hotel room is from Poly Haven (CC0). The Earth is NASA's Blue Marble, with the
# Köppen-Geiger zones of Rubel et al.; `data/earth/CREDITS.md` has the details. DINOv2 is by Oquab et al.
# (2023).
#
# Next: [11. The full run](11_full_run.ipynb)
