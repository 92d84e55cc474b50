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
# # 14. Build your own
#
# **Can you design a network for the sphere, and know before you train it which symmetries it has?**
#
# By the end you can:
#
# - assemble a classifier from `so3.nn`, test its symmetry, and train it;
# - choose between a design that keeps mirrors and one that does not;
# - explain why passing the exact test is not yet invariance;
# - translate our terms into those of e3nn and escnn.
#
# *About 40 minutes, of which the training takes under two. It needs lessons 2 and 3.*

# %% tags=["setup"]
import numpy as np
import torch
from torch import nn

import so3uformer as so3
import sphereviz
from sphereviz.exercises import build_your_own as check

# %% [markdown]
# ## The task
#
# **Spherical MNIST** paints each handwritten digit on a sphere, round the south pole. The library has 5,000
# of them. We train on the digits where they lie, and test on digits that have been turned at random. The
# answer should not change, so the network must be *invariant*.

# %%
train = so3.Digits(rank=3)
test, turned_test = (so3.Digits(split="test", rank=3, rotated=rotated) for rotated in (False, True))

panels = {f"a {int(test[i].labels)}": test[i].rgb for i in range(3)}
panels |= {f"the {int(test[i].labels)}, turned": turned_test[i].rgb for i in range(3)}
sphereviz.plot(panels, cmap="bone", view="mollweide", legend=False)

# %% [markdown]
# Those are flat maps, on which a digit at the pole is smeared along the bottom edge. The network sees none of
# that. It gets 642 numbers, one for each node.
#
# ## Assemble it
#
# The recipe is that of a flat network: equivariant layers, coarser and wider as they go, and one invariant
# step at the end. Each layer takes the rank of its input first, and a tensor of shape (batch, nodes,
# channels).
#
# | layer | what it does |
# |---|---|
# | `SteeredConv(rank, inputs, outputs)` | a convolution over each node's ring, with a norm and a GELU |
# | `Pool(rank)` | one rank down, with the ties shared (lesson 6) |
# | `AreaMean(rank)` | the mean over the sphere (lesson 1), which no rotation changes |
#
# `SteeredConv` measures each channel's slope and bend. Those are not plain numbers: they change with the
# gauge, in a known way. Quantities like that are called **steerable features**. The layer multiplies them in
# pairs, so that the gauge cancels, as in exercise 3.3. `so3.nn.SteeredConv??` shows the equation.


# %%
def make(mirror):
    torch.manual_seed(0)
    return nn.Sequential(
        so3.nn.SteeredConv(3, 1, 16, mirror=mirror),
        so3.nn.SteeredConv(3, 16, 24, mirror=mirror),
        so3.nn.Pool(3),
        so3.nn.SteeredConv(2, 24, 48, mirror=mirror),
        so3.nn.SteeredConv(2, 48, 48, mirror=mirror),
        so3.nn.Pool(2),
        so3.nn.SteeredConv(1, 48, 64, mirror=mirror),
        so3.nn.AreaMean(1),
        nn.Linear(64, 10),
    )


module = make(mirror=True)

# %% [markdown]
# ## Test it first
#
# A symmetry that is built in holds for any weights, so test it now, while a mistake costs seconds. We also
# try a tempting variation: flatten the last 42 nodes into a linear layer, as one would on a flat image.
#
# > **Predict.** Which of the two are invariant under the mesh's symmetries?
# >
# > <details><summary>Both</summary>✗ No. Go on, and see.</details>
# > <details><summary>Only the one with the mean</summary>✓ Yes.</details>
# > <details><summary>Neither, until they are trained</summary>✗ No. Go on, and see.</details>

# %% tags=["nbval-check-output"]
flattened = nn.Sequential(*module[:-2], nn.Flatten(), nn.Linear(42 * 64, 10))
x, passed = test[0].rgb[None], {}
for name, network in {"mean": module, "flatten": flattened}.items():
    try:
        so3.assert_equivariant(network, x, output="invariant")
        passed[name] = True
    except AssertionError:
        passed[name] = False
print(passed)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert passed == {"mean": True, "flatten": False}, "only the mean should treat all nodes alike"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# A linear layer on flattened nodes has a weight for each *place*. That is a position code, like the
# baseline's latitude, and one such layer undoes all the others.
#
# </details>

# %% [markdown]
# ### Exercise 14.1: a network of your own
#
# Return an untrained module that takes (batch, 642, 1) to (batch, 10), and is invariant. It must see shape,
# and not just the amount of ink. Use any layers of `so3.nn`: `so3.nn.Block(rank, width, heads)` is the
# attention block of lesson 5.


# %% tags=["exercise", "nbval-check-output"]
def classifier():
    """-> a torch module."""
    # BEGIN SOLUTION
    layers = so3.nn.SteeredConv(3, 1, 16), so3.nn.Pool(3), so3.nn.Block(2, 16, heads=2), so3.nn.AreaMean(2)
    return nn.Sequential(*layers, nn.Linear(16, 10))
    # END SOLUTION


check.classifier(classifier)

# %% [markdown]
# ## Train it
#
# `SphereModel` tells the library what a module reads, and what it is for. After that it trains, saves and is
# scored like any bundled model.


# %%
def fit(module, rotate="none"):
    model = so3.SphereModel(module, rank=3, task=so3.Classification(train.classes))
    so3.train(model, train, steps=300, batch_size=32, learning_rate=0.01, rotate=rotate, progress=False)
    return model


def accuracy(model, digits):
    return so3.evaluate(model, digits, rotations=0, tilts=(), progress=False).base


models = {"with mirrors": fit(module)}
print(f"{accuracy(models['with mirrors'], test):.0f}% of the test digits are right")

# %% [markdown]
# ## b or d?
#
# Our network passed the test on all 120 symmetries, and half of those are mirrors. Here is a 6, which will do
# for a b, and its mirror image.
#
# > **Predict.** With enough data and training, could this design learn to tell the two apart?
# >
# > <details><summary>Yes</summary>✗ No. Go on, and see.</details>
# > <details><summary>Yes, if it were wider</summary>✗ No. Go on, and see.</details>
# > <details><summary>No, never</summary>✓ Yes.</details>

# %%
b = so3.Digits(split="test", rank=3)[int(np.argmax(test.labels == 6))].rgb
d = so3.rotate_nodes(b, np.diag([1, -1, 1]))

models["without mirrors"] = fit(make(mirror=False))
gaps = {name: float((m.predict(b).logits - m.predict(d).logits).abs().max()) for name, m in models.items()}
for name, model in models.items():
    print(
        f"{name:15}  logits differ by {gaps[name]:.3f};  {accuracy(model, test):.0f}% of the digits are right"
    )
sphereviz.plot({"one": d, "the other": b}, view="globe", camera=(0, -90, 1), cmap="bone", legend=False)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert gaps["with mirrors"] < 1e-3 < 0.1 < gaps["without mirrors"], "only the second should see a mirror"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Whatever its weights, it gives a picture and its mirror image the same answer. Too much symmetry is a fault,
# as too little is: handwriting has a handedness, and a 2 is nearly a mirrored 5. With `mirror=False` a layer
# also asks whether one slope lies to the *left* of another. It then keeps only the 60 rotations, and reads
# digits better.
#
# </details>

# %% [markdown]
# ### Exercise 14.2: left or right
#
# Two arrows at a node are written as complex numbers `a` and `b`, in some gauge. Return a real number that is
# the same in every gauge, and changes its sign in a mirror. A turn of the gauge multiplies both by one
# $e^{-i\gamma}$, and a mirror conjugates both.


# %% tags=["exercise", "nbval-check-output"]
def handedness(a, b):
    """Complex arrays (n,) -> real numbers (n,)."""
    # BEGIN SOLUTION
    return (np.conj(a) * b).imag
    # END SOLUTION


check.handedness(handedness)

# %% [markdown]
# ## Any rotation
#
# Neither network has seen a turned digit. Both are exactly invariant under the 60 rotations of the mesh.
#
# > **Predict.** We turn the test digits at random. What happens to the better network's accuracy?
# >
# > <details><summary>It stays the same</summary>✗ No. Go on, and see.</details>
# > <details><summary>It drops by some points</summary>✓ Yes.</details>
# > <details><summary>It drops to a guess, 10%</summary>✗ No. Go on, and see.</details>

# %%
model = models["without mirrors"]
on_the_mesh = so3.evaluate(model, test, so3.icosphere(3).symmetries[1:60:12], tilts=(), progress=False).so3
level, anywhere = accuracy(model, test), accuracy(model, turned_test)
print(f"as they lie {level:.1f}%,  under the mesh's rotations {on_the_mesh:.1f}%,  under any {anywhere:.1f}%")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert abs(on_the_mesh - level) < 0.3, "the mesh's rotations should change nothing"
assert 50 < anywhere < level - 2, "and other rotations should cost some points"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Exactness on the mesh is not yet invariance. Every training digit lay on the *same* patch of mesh, with its
# five-neighbour nodes in the same places, and the network has used them as landmarks. After an arbitrary turn
# they are elsewhere. The coarser the mesh, the worse this is, and ours ends at 42 nodes.
#
# </details>

# %% [markdown]
# The remedy is cheap, because the design has done most of the work: train under rotation too, so that the
# landmarks are worthless. Try `fit(make(mirror=False), rotate="any")`. The bundled `digits` model was trained
# that way, on all of MNIST, with layers that pass their steerable features on instead of cancelling them at
# once (`so3.nn.SpinConv`). Draw for it below.

# %%
sphereviz.digits()

# %% [markdown]
# ## The same ideas in other libraries
#
# e3nn works with 3D point clouds, and escnn with flat images and volumes. Neither is needed here, but you
# will meet their words in papers.
#
# | here | e3nn | escnn |
# |---|---|---|
# | a plain channel | the irrep `0e` | a field of type `trivial_repr` |
# | a direction in space, such as up | `1o` | `irrep(1)` of SO(3) |
# | the coefficients of degree $l$ (lesson 12) | an irrep of degree `l` | `irrep(l)` of SO(3) |
# | a moment of order $m$ in the tangent plane, or spin $m$ | | `irrep(m)` of SO(2) |
# | the answers at several headings (lesson 13) | | `regular_repr` |
# | a number that a mirror negates (exercise 14.2) | `0o`, a pseudoscalar | the sign representation |
# | which kinds a layer reads | `Irreps` | `FieldType` |
# | a product in which the gauge cancels | a `TensorProduct` to `0e` | `NormPool` is the simplest |
# | `mirror=True` or `False` | O(3) or SO(3) | `flipRot2dOnR2` or `rot2dOnR2` |
# | `so3.assert_equivariant` | `assert_equivariant` | `check_equivariance` |
#
# ## What to remember
#
# - Stack equivariant layers, and take one invariant at the end. Test the symmetry before you train.
# - Give a network the symmetry of its task, and no more. With mirrors it cannot tell b from d.
# - The exact test covers 120 symmetries. For the rotations between them, measure, and train under rotation.
#
# **Sources.** The benchmark is from Cohen et al., *Spherical CNNs* (2018), and the digits are MNIST's (LeCun,
# Cortes and Burges). Steerable features are from Cohen and Welling, *Steerable CNNs* (2017). e3nn is by
# Geiger and Smidt (2022), and escnn by Cesa, Lang and Weiler (2022).
#
# Next: [15. Three ways to survive a rotation](15_three_ways.ipynb)
