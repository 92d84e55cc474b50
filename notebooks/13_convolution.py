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
# # 13. Convolution on the sphere
#
# **Convolution is what makes a flat network equivariant to shifts. What is its counterpart for rotations, and
# what can it see?**
#
# By the end you can:
#
# - convolve a field with a zonal filter, directly and by the convolution theorem;
# - explain why every such filter is blind to direction;
# - say what lifting to SO(3) buys, and count what it costs.
#
# *About 45 minutes. It needs lessons 3, 4 and 12.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np

import so3uformer as so3
import sphereviz
from so3uformer import geometry
from sphereviz.exercises import convolution as check

# %% [markdown]
# ## Sliding a filter
#
# On a flat image you slide a filter to each pixel, multiply, and add up. On a sphere, sliding is rotating,
# and there is a catch: many rotations take the filter to the same point $p$, each leaving it with another
# heading. Lesson 3 showed that no rule picks one of them fairly.
#
# The simplest way out is a filter that has no heading. A **zonal** filter $h(\delta)$ depends only on the
# distance $\delta$ from its centre, and its convolution with a field $x$ is
#
# $$(h * x)(p) = \int_{S^2} h\big(\delta(p, q)\big)\,x(q)\,dq.$$
#
# A rotation keeps distances and areas, so this is equivariant. Try the first three filters, and click to move
# them.

# %%
sphereviz.convolution()

# %% [markdown]
# ### Exercise 13.1: convolve
#
# Write the integral as a quadrature, for every node at once. For unit vectors, $\delta = \arccos(p^\top q)$.


# %% tags=["exercise", "nbval-check-output"]
def convolve(h, x, points, omega):
    """A function of distances in radians, x (L,), points (L, 3), and ω (L,) with mean 1 -> (L,)."""
    # BEGIN SOLUTION
    distances = np.arccos(np.clip(points @ points.T, -1, 1))
    return 4 * np.pi / len(points) * h(distances) @ (omega * x)
    # END SOLUTION


check.convolve(convolve)

# %% [markdown]
# ## What a filter does to a wave
#
# That sum takes $L^2$ products, which at rank 7 is 27 billion. The harmonics offer a shorter way.
#
# > **Predict.** We convolve the single wave $Y_{5,2}$ with a blur. What comes out?
# >
# > <details><summary>A mix of degrees 0 to 5</summary>✗ No. Go on, and see.</details>
# > <details><summary>A mix of the orders of degree 5</summary>✗ No. Go on, and see.</details>
# > <details><summary>The same wave, only fainter</summary>✓ Yes.</details>

# %%
sphere = so3.icosphere(4)
distances = np.arccos(np.clip(sphere.points @ sphere.points.T, -1, 1))


def blur(delta):
    return np.exp(-((delta / 0.3) ** 2)) / (np.pi * 0.3**2)


matrix = 4 * np.pi / len(sphere) * blur(distances) * sphere.area_weights  # (L, L): the whole convolution
wave = geometry.real_harmonics(sphere.points, 5)[:, 5 * 5 + 5 + 2]
sphereviz.plot({"the wave": wave, "blurred": matrix @ wave}, view="globe", limits=(-0.6, 0.6))

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
gain = geometry.zonal_gains(blur, 5)[5]
assert np.allclose(matrix @ wave, gain * wave, atol=2e-3), "the wave should only be scaled"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# A convolution commutes with every rotation. If it mixed two degrees, or treated two orders of one degree
# differently, some rotation would tell. So all it can do is to multiply each degree by one number. (This is
# **Schur's lemma**, for the irreps of lesson 12.)
#
# </details>

# %% [markdown]
# That is the **convolution theorem** for the sphere. With $g_l$ the filter's gain for degree $l$,
#
# $$(h * x)_{lm} = g_l\;c_{lm}, \qquad g_l = 2\pi\int_0^\pi h(\delta)\,P_l(\cos\delta)\,\sin\delta\;d\delta,$$
#
# where the Legendre polynomial $P_l$ is the harmonic of order 0, rescaled. The explorer's bar chart shows
# $g_l$. A *spectral* network learns those gains directly.

# %% tags=["nbval-check-output"]
land = 1.0 * (so3.Earth(None, count=1, rank=4)[0].labels.numpy() > 0)
by_the_theorem = geometry.zonal_convolution(land, blur, degree=24)

assert geometry.relative_error(by_the_theorem, matrix @ land) < 0.005, "the two ways should agree"
print(f"25 gains do the work of {matrix.size:,} weights.")

# %% [markdown]
# ### Exercise 13.2: filter the coefficients
#
# Apply the theorem. As in lesson 12, $c_{lm}$ is at place $l^2 + l + m$.


# %% tags=["exercise", "nbval-check-output"]
def filtered(c, gains):
    """Coefficients ((limit + 1)²,) and a gain for each degree (limit + 1,) -> coefficients."""
    # BEGIN SOLUTION
    return c * np.repeat(gains, 2 * np.arange(len(gains)) + 1)
    # END SOLUTION


check.filtered(filtered)

# %% [markdown]
# ## Could another filter do more?
#
# A flat network's first layer is full of edge detectors, each tuned to one direction. Let us try to keep one.
# Ours is a blur times the distance ahead, so it is positive in front of its centre and negative behind. To be
# fair to every heading, we average its answers over twelve of them.
#
# > **Predict.** What does the averaged edge detector report about the coasts?
# >
# > <details><summary>All of them, whichever way they run</summary>✗ No. Go on, and see.</details>
# > <details><summary>Those that face the first heading</summary>✗ No. Go on, and see.</details>
# > <details><summary>Nothing at all</summary>✓ Yes.</details>

# %%
east, north = geometry.tangent_frames(sphere.points).transpose(1, 0, 2)


def edge_answer(heading):
    """The answer at every node, with the filter pointed `heading` radians from east."""
    ahead = np.cos(heading) * east + np.sin(heading) * north
    return (matrix * (ahead @ sphere.points.T)) @ land


headings = 2 * np.pi * np.arange(12) / 12
answers = np.stack([edge_answer(heading) for heading in headings], axis=1)  # (L, 12)
panels = {
    "heading east": answers[:, 0],
    "heading north": answers[:, 3],
    "mean of twelve": answers.mean(axis=1),
}
sphereviz.plot(panels, limits=(-0.1, 0.1), legend=False)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert abs(answers.mean(axis=1)).max() < 1e-12, "opposite headings should cancel"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Opposite headings give opposite answers. Averaging a filter over its headings leaves its zonal part, and
# this one has none. You have seen this before: it is gauge pooling, and it is why the bias of lesson 4 came
# out radial.
#
# Nor is there another way. By Schur's lemma, *every* linear equivariant map from fields to fields is a gain
# for each degree, and so a zonal filter. A stack of them with nonlinearities between can work out some shapes
# indirectly. But each layer also commutes with mirrors, so no such network can ever tell b from d.
#
# </details>

# %% [markdown]
# ## Lifting to SO(3)
#
# To see direction, do not average: keep the answer for every heading. A place and a heading together are one
# rotation $R$, the one that carries the filter $\psi$ there. So the output is no longer a field on the
# sphere, but a function on SO(3):
#
# $$(\psi \star x)(R) = \int_{S^2} \psi(R^{-1}q)\;x(q)\,dq$$
#
# This is called **lifting** to the group. (It has nothing to do with the lifting between ranks of lesson 6.)
# It needs no gauge, and it is equivariant: turn the picture by $S$, and the answer that was at $R$ moves to
# $SR$. Later layers convolve on SO(3) itself, and can ask for "an edge here, and another at right angles just
# ahead of it".
#
# Turn the **Heading** dial. Each setting is one slice through the function on SO(3).

# %%
sphereviz.convolution(filter="edge")

# %% [markdown]
# On SO(3) the part of the harmonics is played by the entries of the Wigner matrices, so degree $l$ has $(2l +
# 1)^2$ coefficients.
#
# > **Predict.** At a band limit of 64, which is what rank 5 holds, how many times more numbers does one
# > channel take on SO(3) than on the sphere?
# >
# > <details><summary>About 3</summary>✗ No. Go on, and see.</details>
# > <details><summary>About 12</summary>✗ No. Go on, and see.</details>
# > <details><summary>About 90</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
for limit in (8, 16, 64, 256):
    sizes = 2 * np.arange(limit + 1) + 1
    print(f"band limit {limit:3}: {sizes.sum():6,} on the sphere, {(sizes**2).sum():10,} on SO(3)")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
sizes = 2 * np.arange(65) + 1
assert 80 < (sizes**2).sum() / sizes.sum() < 95, "the ratio should be about 4/3 of the band limit"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# A third dimension multiplies the size by about the band limit again. At the 256 of the paper's rank 7, one
# channel is 90 MB. So networks on SO(3) are used for small inputs, such as digits and molecules, and not for
# panoramas.
#
# </details>

# %% [markdown]
# ## A cheaper way
#
# Look again at how our filter's answer at one place depends on the heading.

# %%
fig, ax = plt.subplots(figsize=(7, 2.4), layout="constrained")
fine = np.linspace(0, 2 * np.pi, 100)
for node, shade in zip(np.argsort(-np.ptp(answers, axis=1))[[0, 200, 600]], ("0", "0.4", "0.7"), strict=True):
    ax.plot(np.degrees(headings), answers[node], "o", color=shade)
    ax.plot(np.degrees(fine), answers[node, 0] * np.cos(fine) + answers[node, 3] * np.sin(fine), color=shade)
ax.set(xlabel="heading (degrees from east)", ylabel="answer, at three places", xticks=range(0, 361, 90))
plt.show()

from_two = answers[:, [0]] * np.cos(headings) + answers[:, [3]] * np.sin(headings)
assert np.allclose(answers, from_two), "two headings should give all the others"

# %% [markdown]
# The dots are the twelve answers, and each curve is drawn from just two of them. A filter with a single
# angular mode (lesson 4) has an answer with that single mode, so two numbers hold *every* heading. Such a
# filter is called **steerable**. Its two numbers are an arrow in the tangent plane, which is the first moment
# of lesson 9.
#
# So a network can keep a few modes of the heading at each node, in place of all of SO(3). It sees direction
# for a few times the cost of a plain field. That is what the next lesson builds with.
#
# ## What to remember
#
# - A zonal filter depends on distance alone. Convolving with it multiplies each degree by a gain.
# - Those are the *only* linear equivariant maps between plain fields, and they are blind to direction.
# - Lifting to SO(3) sees direction, and multiplies the size by about the band limit.
# - Steerable filters keep a few modes of the heading, which is the useful middle.
#
# **Sources.** The convolution theorem is in Driscoll and Healy (1994), and goes back to Funk and Hecke.
# Networks of zonal filters are those of Esteves et al., *Learning SO(3) equivariant representations with
# spherical CNNs* (2018), and networks on SO(3) those of Cohen et al., *Spherical CNNs* (2018). Steerable
# filters are due to Freeman and Adelson (1991).
#
# Next: [14. Build your own](14_build_your_own.ipynb)
