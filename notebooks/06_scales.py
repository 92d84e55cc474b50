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
# # 6. Across scales
#
# **Can you move a field to a coarser mesh and back, and keep the symmetry?**
#
# By the end you can:
#
# - pool and lift between ranks (Eqs. 14 to 16);
# - find the step at which the paper's network loses the mesh's symmetry, and repair it;
# - say how much detail each change of rank costs.
#
# *About 40 minutes.*

# %% tags=["setup"]
import numpy as np
import torch

import so3uformer as so3
import sphereviz
from so3uformer import geometry
from sphereviz.exercises import scales as check

# %% [markdown]
# ## Why change scale?
#
# A patch of white could be a wall, a ceiling or a door. To decide, a node needs context from far across the
# room, and an attention block reaches only two edges.

# %% tags=["nbval-check-output"]
for rank in (6, 4, 2):
    reach = 2 * np.degrees(so3.icosphere(rank).spacing)
    print(f"rank {rank}: a block reaches about {reach:2.0f}°, so it takes {90 / reach:2.0f} to see 90° away")

# %% [markdown]
# So the network is shaped like a U. The *encoder* **pools** its features to coarser and coarser ranks, where
# a block sees far and costs little. The *decoder* **lifts** them back, and at each rank merges them with the
# encoder's features, which still have the fine detail. Here is a room on its way through.

# %%
sphereviz.scales(scene=4, page="features", model="paper")

# %% [markdown]
# Lesson 5 showed that the blocks are equivariant. But the whole is only equivariant if *every* step is, so
# the steps between ranks need the same scrutiny. Each is a fixed matrix, with rows that sum to 1. We will
# meet three designs, and call each by its name in the library:
#
# | `sampling=` | used by | going down | going up |
# |---|---|---|---|
# | **midpoint** | `baseline` | drop the midpoints | a midpoint is the mean of its edge's ends |
# | **geodesic** | `paper` | average each family | a bell curve over the nearby coarse nodes |
# | **symmetric** | `steered` | share each midpoint between two families | as in midpoint |
#
# ## Pooling: who is my parent?
#
# The paper gives each fine node $i$ to the nearest coarse node, its **parent**. A coarse node $c$ then takes
# the mean of its children $C(c)$, weighted by area:
#
# $$\mathrm{parent}(i) = \underset{c}{\text{argmax}}\ p_i^\top p_c \qquad \text{(Eq. 14)}$$
#
# $$
# x^\downarrow_c = \frac{\sum_{i\in C(c)}\omega_i\,x_i}{\sum_{i\in C(c)}\omega_i}
# \qquad \text{(Eq. 15)}
# $$
#
# > **Predict.** Recall from lesson 1 how a rank is made from the one below. For how many of the fine nodes is
# > there one nearest coarse node?
# >
# > <details><summary>All of them</summary>✗ No. Go on, and see.</details>
# > <details><summary>All but a few</summary>✗ No. Go on, and see.</details>
# > <details><summary>A quarter</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
fine, coarse = so3.icosphere(4), so3.icosphere(3)
closeness = fine.points @ coarse.points.T
second, best = np.sort(closeness, axis=1)[:, -2:].T
tied = best - second < 1e-12

print(f"{tied.sum():,} of {len(fine):,} nodes, or {tied.mean():.0%}, have two nearest coarse nodes")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert not tied[: len(coarse)].any() and tied[len(coarse) :].all(), (
    "every midpoint, and no other node, should be tied"
)

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Only the quarter that are coarse nodes themselves. Every other node was made as the *midpoint* of an edge,
# so it is exactly as far from one end as from the other. For these, Eq. 14 has no answer, and `argmax`
# returns whichever end the rounding errors favour.
#
# </details>

# %% [markdown]
# Now change the precision, and compare the parents.

# %%
in_float32 = fine.points.astype(np.float32) @ coarse.points.astype(np.float32).T
changed = np.mean(in_float32.argmax(axis=1) != closeness.argmax(axis=1))
assert changed > 0.02, "rounding should decide some parents"
print(f"On this machine, {changed:.0%} of the nodes have another parent in float32 than in float64")

# %% [markdown]
# To get the same model on every machine, this library gives each tie to the end with the lower node number.
# Click a cell to see its candidates.

# %%
sphereviz.scales(page="parents")

# %% tags=["nbval-check-output"]
children = np.bincount(fine.parents)
for count, parents in enumerate(np.bincount(children)[1:], start=1):
    print(f"{parents:3} coarse nodes have {count} {'child' if count == 1 else 'children'}")
assert (children.min(), children.max()) == (1, 7), "families should have from one to seven children"

# %% [markdown]
# A fair share would be four. Instead some coarse nodes average seven cells and others copy one, in a pattern
# that comes from the numbering of the nodes and has nothing to do with the scene.
#
# ### Exercise 6.1: pool
#
# Write Eq. 15 for a field with one channel. `np.bincount(parents, w)` adds up `w` over each family.


# %% tags=["exercise", "nbval-check-output"]
def pool(x, parents, omega):
    """x, parents and omega, each (fine nodes,) -> (coarse nodes,)."""
    # BEGIN SOLUTION
    return np.bincount(parents, omega * x) / np.bincount(parents, omega)
    # END SOLUTION


check.pool(pool)

# %% [markdown]
# ## Ties break the symmetry
#
# Would a cleverer rule do better? Think of an edge that crosses one of the mesh's mirror planes at right
# angles. The mirror leaves its midpoint where it is, and *swaps* the two candidate parents. There are such
# edges at every rank.

# %% tags=["nbval-check-output"]
ends = fine.midpoint_ends  # (midpoints, 2): the two candidate parents of each
swapped = np.zeros(len(ends), bool)
for symmetry in fine.symmetries:
    index = so3.rotation_map(coarse.rank, symmetry)
    swapped |= (index[ends] == ends[:, ::-1]).all(axis=1)

assert swapped.any(), "some symmetry should swap two candidates"
print(f"For {swapped.sum()} midpoints, some symmetry swaps the two candidate parents")

# %% [markdown]
# Whichever end a rule picks there, its mirror image picks the other. So **no rule that chooses one parent can
# keep all the symmetries.** The repair is not to choose: let each midpoint give half of its area to each end.
# That is the symmetric design. The midpoint design does not choose either: it keeps the coarse nodes' own
# values and drops the rest.
#
# > **Predict.** Of the mesh's 120 symmetries, how many does geodesic pooling respect?
# >
# > <details><summary>All 120</summary>✗ No. Go on, and see.</details>
# > <details><summary>The 60 rotations</summary>✗ No. Go on, and see.</details>
# > <details><summary>One</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
noise = np.random.default_rng(0).normal(size=(len(fine), 1))
respected = {}
for name, design in geometry.SAMPLINGS.items():
    errors = [so3.equivariance_error(design.pool(4).dot, noise, R).error for R in fine.symmetries]
    respected[name] = int(np.sum(np.array(errors) < 1e-9))
print(respected)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert respected == {"midpoint": 120, "geodesic": 1, "symmetric": 120}, "only ties should break the symmetry"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Just one, and that one is "do nothing". On this test the paper's design is a step back from the baseline's.
#
# </details>

# %% [markdown]
# Do the ties matter in a whole network? We build two with the same random weights, which differ only in how
# they move between ranks, and compare their logits under the 60 rotations of the mesh.

# %%
room = so3.Rooms(1, rank=5, split="test")[0]
for sampling in ("geodesic", "symmetric"):
    torch.manual_seed(0)
    model = so3.build("paper", "tiny", sampling=sampling)
    logits, errors = model.predict(room.rgb).logits, []
    for R in fine.symmetries[1:60]:
        turned = model.predict(so3.rotate_nodes(room.rgb, R)).logits
        errors.append(geometry.relative_error(turned, so3.rotate_nodes(logits, R)))
    print(f"{sampling:>9}: errors from {min(errors):.1e} to {max(errors):.1e}")
    assert np.median(errors) > 0.01 if sampling == "geodesic" else max(errors) < 1e-4, (
        "only the symmetric design should be exact"
    )

# %% [markdown]
# The geodesic design misses by several percent, on rotations where resampling is no excuse. With the ties
# shared, the error falls to the rounding of float32. Training can teach a network to tolerate the uneven
# families, and the paper's consistency loss (lesson 7) pushes it that way. But a symmetry that is built in
# needs no teaching.
#
# ### Exercise 6.2: share the ties
#
# Write the symmetric pooling. The first `count` fine nodes are the coarse nodes, and keep all of their own
# area. Fine node `count + n` is the midpoint of the two coarse nodes `ends[n]`.


# %% tags=["exercise", "nbval-check-output"]
def shared_pool(x, ends, omega, count):
    """x and omega (fine nodes,), ends (fine nodes - count, 2) -> (count,)."""

    # BEGIN SOLUTION
    def gather(values):
        return values[:count] + np.bincount(ends.ravel(), np.repeat(values[count:] / 2, 2))

    return gather(omega * x) / gather(omega)
    # END SOLUTION


check.shared_pool(shared_pool)

# %% [markdown]
# ## Lifting: how wide is σ?
#
# On the way back up, the midpoint and symmetric designs copy each coarse node, and give each midpoint the
# mean of its two ends. The geodesic design instead takes a mean over $P(i)$, the parent and the parent's
# immediate neighbours, with weights that fall off with distance like a bell curve of width $\sigma$:
#
# $$
# x^\uparrow_i = \sum_{c\in P(i)} w_{ic}\,x^\downarrow_c, \qquad w_{ic} \propto
# \exp\Big(-\frac{\delta_{ic}^2}{2\sigma^2}\Big) \qquad \text{(Eq. 16)}
# $$
#
# The released model has $\sigma = 0.4$ radians, about 23°, at every rank.
#
# > **Predict.** At rank 6, nodes are about 1° apart. What does the farthest candidate weigh, beside the
# > nearest?
# >
# > <details><summary>Almost nothing</summary>✗ No. Go on, and see.</details>
# > <details><summary>About half</summary>✗ No. Go on, and see.</details>
# > <details><summary>Almost the same</summary>✓ Yes.</details>

# %% tags=["nbval-check-output"]
for rank in (3, 4, 5, 6):
    lift = geometry.geodesic_lift(rank, sigma=0.4)
    rows = np.split(lift.data, lift.indptr[1:-1])  # the weights of each fine node
    evenness = min(row.min() / row.max() for row in rows)
    print(f"lifting to rank {rank}: at worst, the farthest weighs {evenness:.2f} of the nearest")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert evenness > 0.98, "at rank 6 the bell should be flat"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Hardly less at all. Seen from so close, the top of the bell is flat, and Eq. 16 is a plain mean of six or
# seven coarse nodes: a box blur. All the children of one parent get nearly the same value, so the uneven
# families show through.
#
# </details>

# %% [markdown]
# Slide σ down, and compare the three designs.

# %%
trip = sphereviz.scales(page="resampling", rank=5)
trip

# %% tags=["nbval-check-output"]
lost = {}
for sampling, sigma in [("midpoint", 0.4), ("symmetric", 0.4), ("geodesic", 0.02), ("geodesic", 0.4)]:
    trip.set(page="resampling", scene="hotel_room", rank=5, sampling=sampling, sigma=sigma)
    picture, _, lifted = trip.round_trip
    name = f"geodesic, σ = {sigma}" if sampling == "geodesic" else sampling
    lost[name] = geometry.relative_error(lifted, picture)
    print(f"{name:>21}: down and up changes the picture by {lost[name]:.1%}")
assert max(lost, key=lost.get) == "geodesic, σ = 0.4", "the wide bell should lose most"
assert min(lost, key=lost.get) == "midpoint", "and the design that averages nothing should lose least"

# %% [markdown]
# The midpoint design loses least. It averages nothing on the way down, so a quarter of the nodes come back
# exactly, and on a smooth picture the rest come back nearly. That has a price, which the next section shows.
#
# The wide bell loses most. A width that suits one rank cannot suit the others, because the spacing halves
# each time. The network can work round the blur, since the decoder also receives the encoder's sharp
# features.
#
# ### Exercise 6.3: the lifting weights
#
# Write the weights of Eq. 16 for one fine node.


# %% tags=["exercise", "nbval-check-output"]
def lifting_weights(distances, sigma):
    """The distances (n,) to the candidates, and σ, in radians -> weights (n,)."""
    # BEGIN SOLUTION
    bell = np.exp(-(distances**2) / (2 * sigma**2))
    return bell / bell.sum()
    # END SOLUTION


check.lifting_weights(lifting_weights)

# %% [markdown]
# ## The very first step
#
# One change of rank is left. The network's first layer, its **stem**, takes the input down one rank before
# any block sees it. In the published model it drops the midpoints.
#
# > **Predict.** We replace three quarters of the input, all the midpoints, with random colours. How much do
# > the trained model's logits change?
# >
# > <details><summary>Not at all</summary>✓ Yes.</details>
# > <details><summary>A little</summary>✗ No. Go on, and see.</details>
# > <details><summary>Beyond recognition</summary>✗ No. Go on, and see.</details>

# %%
paper = so3.load("paper")
clean = so3.Rooms(5, rank=paper.config.rank, max_tilt=0, split="test")[4].rgb
kept = len(so3.icosphere(paper.config.rank - 1))
spoiled = torch.cat([clean[:kept], torch.rand(len(clean) - kept, 3)])

shown = {"The room": clean, f"{1 - kept / len(clean):.0%} noise": spoiled}
sphereviz.plot(shown | {"What the stem keeps of that": spoiled[:kept]})

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert torch.equal(paper.predict(spoiled).logits, paper.predict(clean).logits), (
    "the stem should never read a midpoint"
)

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Not by one bit. The model never reads those nodes, so its real input is a rank lower than it appears.
#
# </details>

# %% [markdown]
# Dropping samples without averaging first also causes **aliasing**: detail too fine for the coarse mesh does
# not vanish, but comes back as a coarse pattern that was never there. The pattern depends on how the scene
# lies on the mesh, so it changes when the camera turns. Here are stripes that rank 4 is too coarse to hold.
# The honest result would be an even grey.

# %%
stripes = np.sin(85 * geometry.spherical_angles(so3.icosphere(5).points)[0])
dropped, averaged = (geometry.SAMPLINGS[name].pool(5) @ stripes for name in ("midpoint", "symmetric"))

assert dropped.std() > 0.9 * stripes.std() and averaged.std() < 0.3 * stripes.std(), (
    "only averaging should remove the stripes"
)
panels = {"Stripes at rank 5": stripes, "midpoint": dropped, "symmetric": averaged}
sphereviz.plot(panels, view="globe", cmap="gray", limits=(-1, 1))

# %% [markdown]
# The midpoint design passed the exact test, and won the round trip, and still it is a poor way to shrink a
# picture. That is the warning of lesson 2 again: the 120 symmetries say nothing about the rotations in
# between. The symmetric design averages in the stem too.
#
# ## What to remember
#
# - Three quarters of the paper's parent choices are exact ties. Any rule that picks one end breaks the mesh's
#   symmetry, and sharing the midpoint restores it.
# - With $\sigma = 0.4$, lifting is a box blur at the fine ranks.
# - The published stem drops three quarters of its input, unfiltered.
# - A network is only as equivariant as its least equivariant step, so test the whole as well as the parts.
#
# You have now seen every part of the network. Next we train it.
#
# **Sources.** Eqs. 14 to 16 are from section 3.4 of the paper (Zhu, Jiang and Fan, arXiv:2602.22867). The
# value of $\sigma$ and the stem are those of the authors' released code. The U shape is from Ronneberger,
# Fischer and Brox, *U-Net* (2015). Zhang, *Making Convolutional Networks Shift-Invariant Again* (2019), shows
# how aliasing breaks equivariance on flat images.
#
# Next: [7. The gravity lock](07_gravity_lock.ipynb)
