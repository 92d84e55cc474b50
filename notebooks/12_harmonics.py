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
# # 12. Harmonics and Wigner matrices
#
# **Is there a way to write down a picture on the sphere so that turning it loses nothing?**
#
# By the end you can:
#
# - expand a field in spherical harmonics, and say what a band limit keeps;
# - rotate it exactly, with Wigner matrices;
# - say what a representation is, and read the literature's "irreps" and "type-$l$ features";
# - build an invariant, the power spectrum, and say what it forgets.
#
# *About 45 minutes. It needs lessons 1 and 2.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np

import so3uformer as so3
import sphereviz
from so3uformer import geometry
from sphereviz.exercises import harmonics as check

# %% [markdown]
# ## Waves on a sphere
#
# In lesson 2, every turn of a picture blurred it a little, because the nodes never fell on nodes. On a circle
# there is a way round that. Write the signal as a sum of waves $\cos m\theta$ and $\sin m\theta$. A shifted
# wave is a mix of those same two, so a shift only changes the amounts, and needs no resampling.
#
# The sphere's waves are the **spherical harmonics** $Y_{lm}$. The **degree** $l = 0, 1, 2, \dots$ counts the
# lines along which a wave is zero. The **order** $m$, from $-l$ to $l$, says how many of those run through
# the poles. So degree $l$ has $2l + 1$ waves.

# %%
sphere = so3.icosphere(5)
Y = geometry.real_harmonics(sphere.points, degree=3)  # (L, 16): Y_lm is column l² + l + m

waves = {f"l = {l}, m = {m}": Y[:, l * l + l + m] for l in range(4) for m in range(-l, l + 1)}
sphereviz.plot(waves, view="globe", limits=(-0.7, 0.7), camera=(30, 25, 1), columns=8, legend=False)

# %% [markdown]
# There is nothing exotic in them. Degree 0 is a constant. Degree 1 is $y$, $z$ and $x$, in that order. Degree
# 2 is $xy$, $yz$, $3z^2 - 1$, $xz$ and $x^2 - y^2$, and degree $l$ is made of polynomials of degree $l$.
#
# They are scaled so that the integral of $Y_{lm}^2$ is 1, and the integral of the product of two different
# ones is 0. So they are like perpendicular unit vectors, and the amount of each in a field $x$ is a dot
# product:
#
# $$x(p) = \sum_{l}\sum_{m=-l}^{l} c_{lm}\,Y_{lm}(p), \qquad c_{lm} = \int_{S^2} x(p)\,Y_{lm}(p)\,dp$$
#
# The $c_{lm}$ are the field's **coefficients**. The integral is a quadrature, with the area weights of lesson
# 1.

# %% tags=["nbval-check-output"]
products = 4 * np.pi * (Y.T * sphere.area_weights) @ Y / len(sphere)
assert np.allclose(products, np.eye(16), atol=1e-3), "the harmonics should be orthonormal"
assert np.allclose(Y[:, 1:4], np.sqrt(3 / (4 * np.pi)) * sphere.points[:, [1, 2, 0]]), "degree 1 is y, z, x"
print("The 16 waves are orthonormal, to the accuracy of the mesh.")

# %% [markdown]
# ## Band limits
#
# Our signal is the Earth's land: 1 on land, and 0 at sea. Keeping only the degrees up to some **band limit**
# keeps $(\text{limit} + 1)^2$ numbers.
#
# > **Predict.** The mesh holds this map in 10,242 numbers. From how few can you first make out the
# > continents?
# >
# > <details><summary>9, up to degree 2</summary>✗ No. Go on, and see.</details>
# > <details><summary>81, up to degree 8</summary>✓ Yes.</details>
# > <details><summary>1,089, up to degree 32</summary>✗ No. Go on, and see.</details>

# %%
land = 1.0 * (so3.Earth(None, count=1)[0].labels.numpy() > 0)
c, degree_of = geometry.to_harmonics(land, degree=32), geometry.harmonic_degrees(32)

kept = {limit: geometry.from_harmonics(c * (degree_of <= limit), rank=5) for limit in (2, 8, 32)}
panels = {f"up to degree {limit}": x for limit, x in kept.items()} | {"the map": land}
sphereviz.plot(panels, view="mollweide", cmap="cividis", limits=(-0.15, 1.15), legend=False)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
right = {limit: np.mean((x > 0.5) == land) for limit, x in kept.items()}
assert right[2] < 0.8 and right[8] > 0.85, "degree 8, and not degree 2, should get most of the map right"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Degree $l$ has waves about $360°/l$ long, so degree 8 draws things some 20° across. The rest goes into
# coastlines. Look at the ripples beside them at degree 32: a sharp edge needs every degree, and cutting the
# sum short makes it ring.
#
# </details>

# %% [markdown]
# A mesh has a band limit of its own, since it needs a few nodes to each wave. The library takes rank $r$ to
# hold degrees up to $2^{r+1}$. Finer waves alias, as the stripes did in lesson 6.
#
# ### Exercise 12.1: where is the land?
#
# The three coefficients of degree 1 are the integrals of the field times $y$, $z$ and $x$, all scaled alike.
# Use them to return the unit vector towards the field's centre of mass.


# %% tags=["exercise", "nbval-check-output"]
def centre(c):
    """Coefficients (n,), with Y_lm at l² + l + m -> a unit vector (x, y, z)."""
    # BEGIN SOLUTION
    towards = c[[3, 1, 2]]
    return towards / np.linalg.norm(towards)
    # END SOLUTION


check.centre(centre)

# %% [markdown]
# ## Turning a wave
#
# > **Predict.** We take one wave, of degree 3 and order 2, turn it by an arbitrary rotation, and expand the
# > result. Which waves does it hold?
# >
# > <details><summary>That same one alone</summary>✗ No. Go on, and see.</details>
# > <details><summary>Several, all of degree 3</summary>✓ Yes.</details>
# > <details><summary>Several, all of order 2</summary>✗ No. Go on, and see.</details>
# > <details><summary>Some of every degree</summary>✗ No. Go on, and see.</details>

# %%
R = so3.yaw_pitch_roll(40, 25, -70).as_matrix()
turned_wave = geometry.real_harmonics(sphere.points @ R, 3)[:, 3 * 3 + 3 + 2]  # x(R⁻¹p), exactly
found = geometry.to_harmonics(turned_wave, degree=5)

fig, ax = plt.subplots(figsize=(7, 2.2), layout="constrained")
ax.bar(range(36), found, color="black")
ax.set_xticks([l * l + l for l in range(6)], range(6))
ax.set_xlabel("degree l")
ax.vlines(np.arange(1, 6) ** 2 - 0.5, -0.8, 0.8, color="lightgrey")
ax.set_ylabel("coefficient")
plt.show()

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert abs(found[geometry.harmonic_degrees(5) != 3]).max() < 1e-9, "no other degree should appear"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# A rotation replaces $x$, $y$ and $z$ by mixes of themselves, and that cannot change the degree of a
# polynomial. The order does change, because it refers to the poles, and the poles have moved. **A rotation
# mixes each degree only with itself.**
#
# </details>

# %% [markdown]
# Whatever a rotation does to the $2l + 1$ coefficients $c_l$ of one degree, it does linearly, so it is a
# matrix. It is called the **Wigner matrix** $D^l(R)$:
#
# $$\text{the coefficients of } R\,x \text{ are } D^l(R)\,c_l, \text{ for each } l.$$
#
# Drag the Earth, and watch its coefficients. Then press **Spin only**, which is the circle's case again.

# %%
sphereviz.harmonics()

# %% [markdown]
# ### Exercise 12.2: turn the coefficients
#
# `blocks[l]` is $D^l(R)$, for every degree that `c` holds. Return the coefficients of the turned field.


# %% tags=["exercise", "nbval-check-output"]
def turn(c, blocks):
    """Coefficients (n,), and a list of matrices of size 1, 3, 5, ... -> coefficients (n,)."""
    # BEGIN SOLUTION
    return np.concatenate([D @ c[l * l : (l + 1) ** 2] for l, D in enumerate(blocks)])
    # END SOLUTION


check.turn(turn)

# %% [markdown]
# Now we repeat the experiment of lesson 2: a full circle in twelve steps, once on the nodes and once on the
# coefficients.

# %% tags=["nbval-check-output"]
step, smooth = so3.yaw_pitch_roll(roll=30), kept[32]
on_nodes, on_coefficients = smooth, c
for _ in range(12):
    on_nodes = so3.rotate_nodes(on_nodes, step)
    on_coefficients = geometry.rotate_harmonics(on_coefficients, step)

assert np.allclose(on_coefficients, c, atol=1e-12), "Wigner matrices should lose nothing"
for name, after, before in ("nodes", on_nodes, smooth), ("coefficients", on_coefficients, c):
    print(f"On the {name}, the map changes by {np.linalg.norm(after - before) / np.linalg.norm(before):.0%}")

# %% [markdown]
# ## What a representation is
#
# Turn by $S$ and then by $R$, and you have turned by $RS$. So the matrices must multiply as the rotations do:
#
# $$D^l(R\,S) = D^l(R)\,D^l(S)$$
#
# A rule that gives each element of a group a matrix, and obeys this, is a **representation** of the group. It
# answers the question "when the world turns, what happens to this list of numbers?" You know several already.
#
# | list of numbers | under a rotation it | representation |
# |---|---|---|
# | a class score | stays | $D^0(R) = 1$ |
# | a direction, such as up | turns | $D^1(R)$, which is $R$ with its axes reordered |
# | a field on the mesh, under its symmetries | is shuffled | the permutation matrices of lesson 2 |
# | coefficients up to a band limit | mixes inside blocks | $D^0, D^1, D^2, \dots$ along a diagonal |

# %% tags=["nbval-check-output"]
S, yzx = so3.yaw_pitch_roll(10, -60, 130).as_matrix(), [1, 2, 0]
for l in range(6):
    product = geometry.wigner_d(l, R) @ geometry.wigner_d(l, S)
    assert np.allclose(geometry.wigner_d(l, R @ S), product), "D should multiply as the rotations do"
assert np.allclose(geometry.wigner_d(1, R), R[yzx][:, yzx]), "degree 1 should turn like a vector"
print("D(RS) = D(R) D(S), and D¹(R) is R.")

# %% [markdown]
# The last row of the table splits into blocks. No choice of axes splits a $D^l$ any further, so these are
# called **irreducible representations**, or **irreps**. Every representation of SO(3) is made of them, which
# is why papers describe a network's features by their degrees: "16 of type 0 and 8 of type 1" means 16 plain
# numbers and 8 vectors.
#
# It also gives equivariance its general form. A layer $f$ is equivariant if $f(D_\text{in}(R)\,x) =
# D_\text{out}(R)\,f(x)$. Invariance is the case $D_\text{out} = 1$.
#
# ## An invariant
#
# Each $D^l(R)$ is itself a rotation, in $2l + 1$ dimensions, so it keeps lengths. The squared length of each
# degree is the **power spectrum**, and no rotation changes it:
#
# $$P_l = \sum_{m=-l}^{l} c_{lm}^2$$
#
# > **Predict.** Two maps have exactly the same power spectrum. Must one be a rotation of the other?
# >
# > <details><summary>Yes</summary>✗ No. Go on, and see.</details>
# > <details><summary>Yes, or of its mirror image</summary>✗ No. Go on, and see.</details>
# > <details><summary>No, they may look nothing alike</summary>✓ Yes.</details>

# %%
turns = so3.random_rotations(33, seed=1)
other = np.concatenate([geometry.wigner_d(l, turns[l]) @ c[degree_of == l] for l in range(33)])

panels = {"The Earth": kept[32], "The same power spectrum": geometry.from_harmonics(other, rank=5)}
sphereviz.plot(panels, view="mollweide", cmap="cividis", limits=(-0.15, 1.15), legend=False)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert np.allclose(geometry.power_spectrum(other), geometry.power_spectrum(c)), "the spectra should be equal"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# We turned each degree by a rotation of its own, which the spectrum cannot notice. Shape lies in how the
# degrees line up *with each other*. That is why networks stay equivariant through all their layers, and take
# an invariant only at the very end: an early one throws away what the later layers need.
#
# </details>

# %% [markdown]
# ### Exercise 12.3: the power spectrum
#
# Return $P_l$ for each degree that `c` holds.


# %% tags=["exercise", "nbval-check-output"]
def power(c):
    """Coefficients ((limit + 1)²,) -> (limit + 1,)."""
    # BEGIN SOLUTION
    return np.array([np.sum(c[l * l : (l + 1) ** 2] ** 2) for l in range(round(len(c) ** 0.5))])
    # END SOLUTION


check.power(power)

# %% [markdown]
# ## What to remember
#
# - A field is a sum of harmonics. Up to a band limit it is $(\text{limit} + 1)^2$ numbers, with no mesh at
#   all.
# - A rotation mixes each degree only with itself, by a Wigner matrix, and loses nothing.
# - A representation says how a list of numbers changes under a group. The $D^l$ are SO(3)'s irreducible ones.
# - The power spectrum is invariant, and forgets how the degrees line up.
# - Sharp edges need very high degrees. That is why segmentation networks work on a mesh instead.
#
# **Sources.** The harmonics are Laplace's, and the matrices Wigner's. The power spectrum as a descriptor of
# shape is from Kazhdan, Funkhouser and Rusinkiewicz (2003). Features typed by degree are those of Thomas et
# al., *Tensor field networks* (2018), and of the e3nn library. The land is from the climate map of lesson 10.
#
# Next: [13. Convolution on the sphere](13_convolution.ipynb)
