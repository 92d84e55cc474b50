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
# # 5. Attention on the sphere
#
# **How does a node decide which of its neighbours to listen to, without knowing where it is?**
#
# By the end you can:
#
# - write the paper's attention (Eqs. 2 to 6) in a few lines, and check it against the library;
# - explain why the area enters as $\log\omega$;
# - show that the layer is equivariant, and break it;
# - read the attention maps of a trained model.
#
# *About 45 minutes.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F

import so3uformer as so3
import sphereviz
from so3uformer import geometry, ops
from sphereviz.exercises import attention as check

# %% [markdown]
# ## A weighted mean of the neighbours
#
# A convolution has one weight for "the pixel above" and another for "the pixel to the left". Lesson 3 showed
# that a sphere has no such slots. Attention needs none. It replaces each node's features with a weighted mean
# over its neighbours, and takes the weights from what those neighbours *contain*. The order in which they are
# listed makes no difference.
#
# The neighbourhood $N(i)$ is node $i$ and every node within two edges of it. Here are two.

# %%
sphere = so3.icosphere(3)
table = sphere.neighbours(rings=2)  # (L, 19): the node itself first, and -1 where a row is short

patches = np.zeros(len(sphere), int)
for colour, node in enumerate((9, sphere.nearest(np.array([1.0, -0.9, 0.1]))), start=1):
    patches[table[node][table[node] >= 0]] = colour
sizes = ["", f"{np.sum(patches == 1)} nodes", f"{np.sum(patches == 2)} nodes"]
sphereviz.show(sphereviz.Labels(patches, sizes, ["grey", "orange", "sky"]), edges="cells", height=300)

# %% [markdown]
# Near the twelve corners a neighbourhood is smaller, so its row of the table is padded with −1. We must
# remember to give the padding no weight.
#
# ## Build it
#
# **Step 1: queries, keys and values.** Each node makes three vectors from its features $x_i$, with three
# learned matrices. Its *query* says what it is looking for, its *key* what it has to offer, and its *value*
# what it passes on if chosen. Queries and keys are scaled to length 1:
#
# $$
# q_i = \frac{W_Q x_i}{\lVert W_Q x_i\rVert}, \qquad k_j = \frac{W_K x_j}{\lVert W_K x_j\rVert}, \qquad v_j =
# W_V x_j \qquad \text{(Eq. 2)}
# $$
#
# **Step 2: a score for each neighbour.** The dot product $\langle q_i, k_j\rangle$ is then a cosine, between
# −1 and 1 (Eq. 3). A learned factor $\tau$, capped at 100 (Eq. 4), sets how much it counts. We add the
# position bias of lesson 4 and the logarithm of the area weight of lesson 1. The sum is called a *logit*:
#
# $$\ell_{ij} = \tau\,\langle q_i, k_j\rangle + b_{ij} + \log\omega_j \qquad \text{(Eq. 5)}$$
#
# **Step 3: the mean.** A softmax turns the logits into positive weights that sum to 1:
#
# $$
# a_{ij} = \frac{\exp \ell_{ij}}{\sum_{k\in N(i)}\exp \ell_{ik}}, \qquad y_i = \sum_{j\in
# N(i)} a_{ij}\,v_j \qquad \text{(Eq. 6)}
# $$
#
# That is one **head**. A layer runs several side by side, each with its own matrices. In code, indexing with
# the table, `k[neighbours]`, gathers every node's neighbours at once.

# %%
neighbours, omega = torch.tensor(table), torch.tensor(sphere.area_weights, dtype=torch.float32)


def attend(q, k, v, tau, bias):
    """q, k, v (L, d), a number, and bias (L, K) -> (L, d)."""
    q, k = F.normalize(q, dim=1), F.normalize(k, dim=1)  # Eq. 2
    cosines = torch.einsum("id,ijd->ij", q, k[neighbours])  # Eq. 3
    logits = tau * cosines + bias + omega.log()[neighbours]  # Eq. 5
    weights = logits.masked_fill(neighbours < 0, -torch.inf).softmax(dim=1)  # Eq. 6
    return torch.einsum("ij,ijd->id", weights, v[neighbours])


# %% [markdown]
# The library computes the same thing in one compiled kernel, which never stores the gathered keys and values.
# If we have understood it, the two agree on random input, and so do their gradients.

# %% tags=["nbval-check-output"]
torch.manual_seed(0)
qkv = torch.randn(len(sphere), 3, 32, requires_grad=True)
distances = so3.geodesic_distance(sphere.points[:, None], sphere.points[table])
bias = torch.tensor(-3 * distances, dtype=torch.float32)  # radial: prefer near neighbours

ours = attend(*qkv.unbind(dim=1), 10.0, bias)
fixed, slots = bias + omega.log()[neighbours], torch.tensor(ops.return_slots(table))
theirs = ops.neighbourhood_attention(
    qkv[None, :, :, None], torch.tensor([10.0]), fixed[None], neighbours, slots
)

assert torch.allclose(ours, theirs[0, :, 0], atol=1e-4), "our outputs should be the library's"
assert torch.allclose(*(torch.autograd.grad(y.square().sum(), qkv)[0] for y in (ours, theirs)), atol=1e-3), (
    "our gradients should be the library's"
)
print("The outputs agree, and so do the gradients.")

# %% [markdown]
# ## What τ does
#
# > **Predict.** Cosines lie between −1 and 1. With $\tau = 1$, could a node give nearly all its attention to
# > one neighbour out of 19?
# >
# > <details><summary>Yes, if it matches perfectly and the rest not at all</summary>✗ No. Go on, and
# > see.</details>
# > <details><summary>No, never</summary>✓ Yes.</details>

# %%
cosines = torch.linspace(1, -1, 19)
_, axes = plt.subplots(1, 3, figsize=(8, 2), sharey=True, layout="constrained")
for ax, tau in zip(axes, (1, 10, 100), strict=True):
    ax.bar(range(19), (tau * cosines).softmax(dim=0), color="grey")
    ax.set(title=f"τ = {tau}", xlabel="neighbours, best match first", xticks=[])
axes[0].set_ylabel("weight")
plt.show()

best_case = torch.tensor([1.0] + 18 * [-1.0]).softmax(dim=0)[0]
print(f"One perfect match among 18 opposites gets {best_case:.0%}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert best_case < 0.3, "with τ = 1 no neighbour should get 30%"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# No: even a perfect match among opposites gets under 30%. Scaling to length 1 keeps the logits from growing
# out of control, and $\tau$ gives back the sharpness in one number that can be watched and capped. It starts
# at 10.
#
# </details>

# %% [markdown]
# ### Exercise 5.1: the content term
#
# Write Eqs. 2 to 4 for one node. The network learns $s$, and uses $\tau = \exp(\min(s, \log 100))$.


# %% tags=["exercise", "nbval-check-output"]
def content(query, keys, s):
    """Tensors query (d,) and keys (K, d), of any length, and s () -> τ times the cosines, (K,)."""
    # BEGIN SOLUTION
    tau = s.clamp(max=np.log(100)).exp()
    return tau * F.normalize(keys, dim=1) @ F.normalize(query, dim=0)
    # END SOLUTION


check.content(content)

# %% [markdown]
# ## Why the logarithm of the area?
#
# Because the softmax takes an exponential, and $\exp(r + \log\omega) = \omega\exp r$. Writing $r_{ij}$ for
# the rest of the logit, Eq. 6 becomes
#
# $$y_i = \frac{\sum_j \omega_j \exp(r_{ij})\,v_j}{\sum_j \omega_j \exp(r_{ij})}.$$
#
# Top and bottom are both weighted sums of the kind we met in lesson 1. They estimate integrals over a patch
# of the *sphere*, which do not care how the patch was cut into cells.
#
# > **Predict.** A node has two neighbours with equal scores and equal areas, one black (0) and one white (1).
# > We remesh, and cut the white cell into three. The scene is the same. The output was 0.5. What is it now,
# > with no area term?
# >
# > <details><summary>Still 0.5</summary>✗ No. Go on, and see.</details>
# > <details><summary>0.75</summary>✓ Yes.</details>
# > <details><summary>1</summary>✗ No. Go on, and see.</details>

# %% tags=["nbval-check-output"]
meshes = {"two cells": ([0.0, 1], [1.0, 1]), "white cut in three": ([0.0, 1, 1, 1], [1, 1 / 3, 1 / 3, 1 / 3])}
for name, cells in meshes.items():
    values, areas = torch.tensor(cells)
    without, with_area = torch.zeros_like(areas).softmax(dim=0) @ values, areas.log().softmax(dim=0) @ values
    print(f"{name:>18}: {without:.2f} without log ω, {with_area:.2f} with it")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert abs(with_area - 0.5) < 1e-6 and abs(without - 0.75) < 1e-6, "only the area term should undo the cut"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Without the term, a region gets one vote for each node. With it, a region votes by its area. On the
# icosphere the correction is modest, since neighbouring cells are of similar size. It would be essential on
# an equirectangular grid.
#
# </details>

# %% [markdown]
# ### Exercise 5.2: the weights
#
# Turn one node's scores into attention weights, with the area term and the padding. `row` is that node's row
# of the neighbour table.


# %% tags=["exercise", "nbval-check-output"]
def attention_weights(scores, row, omega):
    """Tensors scores (K,), row (K,) of node numbers or -1, and omega (L,) -> weights (K,)."""
    # BEGIN SOLUTION
    logits = scores + omega[row].log()
    return logits.masked_fill(row < 0, -torch.inf).softmax(dim=0)
    # END SOLUTION


check.attention_weights(attention_weights)

# %% [markdown]
# ## Is it equivariant?
#
# Look at what went in: features, distances and areas. A symmetry of the mesh preserves all three, so the
# layer should pass the exact test of lesson 2, with any weights and no training.
#
# The baseline adds two more ingredients. It mixes each node's latitude into the features, and its bias
# depends on how far north or east a neighbour lies.
#
# > **Predict.** We test the plain layer, and one with each of those ingredients. Which pass?
# >
# > <details><summary>Only the plain one</summary>✓ Yes.</details>
# > <details><summary>The plain one, and the one with latitude</summary>✗ No. Go on, and see.</details>
# > <details><summary>All three</summary>✗ No. Go on, and see.</details>

# %% tags=["nbval-check-output"]
W = torch.randn(3, 3, 32)
height = torch.tensor(sphere.points[:, 2:], dtype=torch.float32)
northward = torch.tensor(geometry.tangent_offsets(sphere)[..., 1], dtype=torch.float32)
layers = {
    "distance and area only": lambda x: attend(*(x @ W), 10.0, bias),
    "with latitude": lambda x: attend(*((x + height) @ W), 10.0, bias),
    "with a bias towards north": lambda x: attend(*(x @ W), 10.0, bias + northward),
}
x, errors = torch.randn(len(sphere), 3), []
for name, layer in layers.items():
    worst = max(so3.equivariance_error(layer, x, symmetry).error for symmetry in sphere.symmetries[::7])
    errors.append(worst)
    print(f"{name:>25}: {'passes' if worst < 1e-5 else 'fails'}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert errors[0] < 1e-5 and min(errors[1:]) > 0.1, "only the first layer should pass"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Attention is equivariant until we tell it about the coordinates. Most of the paper's cure consists of *not*
# telling it.
#
# </details>

# %% [markdown]
# The rest of a transformer **block** is safe too. It normalises each node's features, adds the attention's
# output to them, and then adds the output of a small two-layer network. Those steps treat every node alone
# and alike, so they cannot notice a rotation.
#
# ## Read a trained model
#
# The explorer opens up one head at one spot. The lower row is Eq. 5, term by term. (*Steering* is the extra
# term of lesson 9, and is zero in this model.) Click on the edge of a door or a table, and step through the
# blocks and heads.

# %%
viewer = sphereviz.attention(model="paper")
viewer

# %% [markdown]
# > **Predict.** Switch off the content term and the bias, and leave only $\log\omega$. What are the weights?
# >
# > <details><summary>All exactly equal</summary>✗ No. Go on, and see.</details>
# > <details><summary>Nearly equal</summary>✓ Yes.</details>
# > <details><summary>Nearly all on the node itself</summary>✗ No. Go on, and see.</details>

# %%
viewer.set(model="paper", block="encoder1.0", content=False, bias=False, log_area=True)
areas = so3.icosphere(4).area_weights[viewer.neighbours]  # this block works at rank 4
weights = viewer.weights
print(weights.round(3))
viewer.set(content=True, bias=True)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert np.allclose(weights, areas / areas.sum()), "the weights should be the shares of the area"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Each neighbour's share of the area: the head has become a plain blur. So whatever a head does beyond
# blurring comes from the other two terms.
#
# </details>

# %% [markdown]
# One spot is an anecdote. `so3.trace` records a whole forward pass, so we can ask about every node at once.
# For a start, how large is each term? A softmax sees only differences, so we measure how much a term varies
# within a neighbourhood.

# %%
model = so3.load("paper")
room = so3.Rooms(5, rank=model.config.rank, max_tilt=0, split="test")[4]
trace = so3.trace(model, so3.normalise(room.rgb))

print(f"{'block':>13}  rank  content   bias  log ω")
for block in [name for name in trace.blocks if name.endswith(".0")]:
    terms = trace.attention(block)
    full = (terms.neighbours >= 0).all(axis=1)
    sizes = [term[full].std(axis=2).mean() for term in (terms.content, terms.bias, terms.log_area)]
    assert min(sizes[:2]) > 5 * sizes[2], "the area term should be far the smallest"
    print(f"{block:>13}  {terms.rank:4}  {sizes[0]:7.2f}  {sizes[1]:5.2f}  {sizes[2]:5.2f}")

# %% [markdown]
# Content and distance share the work, and the area term is a small correction to both.
#
# Next, *where* are the heads selective? If a head spreads its weight evenly over $n$ neighbours, the entropy
# of the weights, $-\sum_j a_{ij}\log a_{ij}$, is $\log n$. So the exponential of the entropy counts the
# neighbours that a node really listens to.
#
# > **Predict.** In the first block, where will that count be lowest?
# >
# > <details><summary>In the middle of a bare wall</summary>✗ No. Go on, and see.</details>
# > <details><summary>At the edges of things</summary>✓ Yes.</details>

# %%
terms = trace.attention("encoder0.0")
listened_to = torch.special.entr(torch.tensor(terms.weights)).sum(dim=2).exp().mean(dim=1).numpy()

colours = room.rgb[: len(listened_to)].numpy()  # this block works one rank below the input
contrast = geometry.filters.edge_strength(colours)
edges, bare = contrast > np.quantile(contrast, 0.8), contrast < np.quantile(contrast, 0.2)

sphereviz.plot({"The room": room.rgb, "Neighbours listened to, mean over the heads": listened_to})

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert listened_to[edges].mean() < 0.7 * listened_to[bare].mean(), "heads should be choosier at edges"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# At the edges. On a bare wall all the keys are alike, so content has little to choose between. This is how a
# network with a purely radial bias still sees shapes: the *picture* makes the weights lopsided.
#
# </details>

# %% [markdown]
# If only the picture can make the weights lopsided, then on a blank picture the paper's heads can have no
# favourite direction. We can measure the *lean* of a head as the weighted mean of its neighbours' offsets,
# $\sum_j a_{ij} z_{ij}$, where $z_{ij}$ is (east, north) in node spacings.

# %%
for name in ("baseline", "paper"):
    terms = so3.trace(so3.load(name), torch.zeros_like(room.rgb)).attention("decoder1.0")
    offsets = geometry.tangent_offsets(so3.icosphere(terms.rank))
    lean = np.einsum("ihj,ijc->hc", terms.weights, offsets) / len(offsets)  # the mean over the nodes
    print(f"{name:>8}:", "  ".join(f"({east:+z.2f}, {north:+z.2f})" for east, north in lean))
    assert abs(lean).max() > 0.3 if name == "baseline" else abs(lean).max() < 0.01, (
        "only the baseline's heads should lean"
    )

# %% [markdown]
# Some of the baseline's heads look north or south even when there is nothing to see. That is useful as long
# as north means up, and misleading as soon as it does not.
#
# A last caution. An attention map shows where one head gathers from, not why the model gave its answer. The
# explorer's right-hand globe is closer to that: it shows how much each input node affects the output at your
# spot, through all the layers. It reaches far beyond two edges, and it is full of holes: nodes with no effect
# at all. The next lesson explains both.
#
# ## What to remember
#
# - Attention is a weighted mean over neighbours, with weights from content, distance and area.
# - Adding $\log\omega$ makes the softmax a quadrature, so regions count by area and not by nodes.
# - The layer is equivariant as long as nothing tells it the coordinates. Latitude and north each break it.
#
# **Sources.** Eqs. 2 to 6 are from section 3.3.1 of the paper (Zhu, Jiang and Fan, arXiv:2602.22867).
# Attention is from Vaswani et al., *Attention Is All You Need* (2017), and its scaled cosine form from Liu et
# al., *Swin Transformer V2* (2022). Bonev et al., *Attention on the Sphere* (2025), derive the quadrature
# weights. The room is generated.
#
# Next: [6. Across scales](06_scales.ipynb)
