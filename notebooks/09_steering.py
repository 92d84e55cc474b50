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
# # 9. Beyond the paper: steering and inferred up
#
# **Must a network be blind to direction, and to gravity, in order to be equivariant?**
#
# The paper's model pays twice for its robustness. Its bias cannot tell one direction from another (lesson 4),
# and it does not know where up is (lesson 7). Both were thrown out because they came from the *coordinates*.
# This lesson gets both back from the *picture*, which turns when the camera does. The result is the library's
# `steered` model. It is not in the paper, so its equations carry no numbers.
#
# By the end you can:
#
# - describe the shape of a patch by its angular moments, and say how they change with the frame;
# - combine such quantities into numbers that need no frame;
# - infer a direction equivariantly, and explain why it must sometimes be "none";
# - test a whole network for exact symmetry, and say what each addition buys.
#
# *About 45 minutes.*

# %% tags=["setup"]
import matplotlib.pyplot as plt
import numpy as np
import torch

import so3uformer as so3
import sphereviz
from so3uformer import geometry
from sphereviz.exercises import steering as check

# %% [markdown]
# ## What distance alone cannot see
#
# Here is a node with its neighbours, drawn in its tangent plane. We write the position of neighbour $j$ as a
# complex number $z_{ij} = x + \mathrm i y$, in units of the spacing between nodes. Its length is the
# distance, and its argument is the angle from the first axis of the frame. We need two facts about complex
# numbers: multiplying two of them adds their angles, and the conjugate $\bar z$ has the opposite angle.

# %%
sphere = so3.icosphere(5)
neighbours = sphere.neighbours(rings=2)  # (L, 19): the node itself first, and -1 as padding
z = geometry.tangent_offsets(sphere) @ [1, 1j]  # (L, 19), in the frame (east, north)

node = 9544  # in the middle of a face of the icosahedron, where the mesh is most regular
ring = np.argsort(abs(z[node]))[1:7]
ring = neighbours[node, ring[np.argsort(np.angle(z[node, ring]))]]  # the six nearest, anticlockwise
patches = {"an edge": ring[[0, 1]], "a line": ring[[0, 3]]}
patches = {name: np.isin(np.arange(len(sphere)), bright) * 1.0 for name, bright in patches.items()}

# %%
fig, axes = plt.subplots(1, 2, figsize=(5.4, 2.7), layout="constrained")
for ax, (name, s) in zip(axes, patches.items(), strict=True):
    ax.scatter(z[node].real, z[node].imag, 420, s[neighbours[node]], cmap="cividis")
    ax.annotate("$i$", (0, 0), ha="center", va="center", color="white")
    ax.set(title=name, xlim=(-2.9, 2.9), ylim=(-2.9, 2.9), aspect=1)
    ax.axis("off")
plt.show()

# %% [markdown]
# One patch is bright on one side, like the edge of a table. The other is bright on two opposite sides, like a
# cable passing by. No rotation turns one into the other, so an equivariant network is *allowed* to tell them
# apart. But both have two bright neighbours at distance 1. An attention layer whose bias depends only on
# distance sees each ring as an unordered set, and gives both the same answer. A stack of such layers can work
# out some shapes by comparing neighbouring nodes, at the cost of depth and of training.
#
# ## Angular moments
#
# To see shape in one step, weigh each neighbour's value $s_j$ by its *position*. Let $w_{ij} \propto
# \omega_j\, e^{-|z_{ij}|^2/2}$ be a bell-shaped window that sums to 1. The moment of order $m$ is
#
# $$g_i^{(m)} = \sum_j w_{ij}\, \Big(z_{ij}^m - \sum_k w_{ik}\, z_{ik}^m\Big)\, s_j$$
#
# The inner sum is a small correction, which makes the moment of a constant patch exactly zero on an uneven
# mesh. For $m = 1$ the moment is an arrow towards the bright side: a gradient. For $m = 2$, squaring doubles
# every angle, so opposite neighbours *add*: it measures an axis, with no preferred end.
#
# > **Predict.** Which patch has the larger $|g^{(1)}|$, and which the larger $|g^{(2)}|$?
# >
# > <details><summary>The edge has both</summary>✗ No. Go on, and see.</details>
# > <details><summary>The edge the first, and the line the second</summary>✓ Yes.</details>
# > <details><summary>The line the first, and the edge the second</summary>✗ No. Go on, and see.</details>

# %%
window = sphere.area_weights[neighbours] * np.exp(-(abs(z) ** 2) / 2) * (neighbours >= 0)
window /= window.sum(1, keepdims=True)


def moment(s, m, z=z):
    """The moment of order m of a scalar field s (L,), at every node: (L,) complex."""
    centred = z**m - (window * z**m).sum(1, keepdims=True)
    return (window * centred * s[neighbours]).sum(1)


# %% tags=["nbval-check-output"]
sizes = {name: [abs(moment(s, m)[node]) for m in (1, 2)] for name, s in patches.items()}
for name, (first, second) in sizes.items():
    print(f"{name:8}  |g1| = {first:.2f}   |g2| = {second:.2f}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert sizes["an edge"][0] > 10 * sizes["a line"][0] and sizes["a line"][1] > 1.5 * sizes["an edge"][1], (
    "each patch should have its own moment"
)

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The line's two neighbours are opposite, so their arrows cancel in the first moment, and add once their
# angles are doubled. Two numbers now tell apart what distance alone could not.
#
# </details>

# %% [markdown]
# ## The frame cancels
#
# We seem to have cheated: $z_{ij}$ is measured from east, and lesson 3 showed that no frame is the right one.
# So see what happens if node $i$ turns its frame by an angle $\gamma$. Every $z_{ij}$ is multiplied by
# $e^{-\mathrm i\gamma}$, and therefore
#
# $$g^{(m)} \;\longrightarrow\; e^{-\mathrm i m\gamma}\, g^{(m)}$$
#
# The moment does depend on the frame, but in a way that we know exactly. If $a$ and $b$ are two moments of
# the same order, then in $\bar a\, b$ the factor meets its own conjugate and cancels. The real part of that
# product is just the dot product of two arrows, which nobody expects to depend on the axes.
#
# > **Predict.** We give every node its own random frame. What becomes of the real part of $g^{(1)}$, and of
# > its length?
# >
# > <details><summary>Both turn to noise</summary>✗ No. Go on, and see.</details>
# > <details><summary>The real part turns to noise, and the length stays</summary>✓ Yes.</details>
# > <details><summary>Both stay</summary>✗ No. Go on, and see.</details>

# %%
rooms = so3.Rooms(8, max_tilt=0, split="test")
brightness = rooms[4].rgb.numpy().mean(1)
gamma = np.random.default_rng(0).uniform(0, 2 * np.pi, len(sphere))
scrambled = z * np.exp(-1j * gamma)[:, None]

# %%
tidy, untidy = moment(brightness, 1), moment(brightness, 1, scrambled)
panels = {
    "Re g¹, frames pointing east": sphereviz.Scalars(tidy.real, limits=(-0.1, 0.1)),
    "Re g¹, random frames": sphereviz.Scalars(untidy.real, limits=(-0.1, 0.1)),
    "|g¹|, in either": sphereviz.Scalars(abs(untidy), limits=(0, 0.15)),
}
sphereviz.plot(panels)

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
for m in (1, 2):
    expected = np.exp(-1j * m * gamma) * moment(brightness, m)
    assert np.allclose(moment(brightness, m, scrambled), expected), (
        "a moment should turn m times with its frame"
    )

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# A single component turns to noise, and the length is untouched. Compare this with lesson 4. The paper
# *averages* over frames first, which erases the angles. Here we keep the angles, and let the frame cancel in
# a product at the end.
#
# </details>

# %% [markdown]
# ### Exercise 9.1: an invariant of your own
#
# The lengths $|g^{(1)}|$ and $|g^{(2)}|$ do not say whether a patch's axis runs along its gradient or across
# it. Find a real number that does. It must depend on the angle between the two moments, and not on the frame.
# There are many right answers. (Hint: how many factors of $g^{(1)}$ turn as fast as one $g^{(2)}$?)


# %% tags=["exercise", "nbval-check-output"]
def invariant(g1, g2):
    """Complex NumPy arrays (n,) of first and second moments -> real numbers (n,)."""
    # BEGIN SOLUTION
    return (np.conj(g1) ** 2 * g2).real
    # END SOLUTION


check.invariant(invariant)

# %% [markdown]
# ## Steering
#
# Each block of the steered model projects its features to 8 scalars $s$, and takes their moments. A mix of
# moments of one order, with real weights and no added constant, turns with the frame as they do. The block
# uses such mixes in two ways:
#
# 1. Products $\operatorname{Re}(\bar a\, b)$ of two mixes go through a linear layer into the node's features.
# 2. Each head mixes the first moments into an arrow $d_i$, and adds one term to the logits of Eq. 5:
#
# $$
# \ell_{ij} = \tau\,\langle q_i, k_j\rangle + b_{ij} + \log \omega_j +
# \operatorname{Re}\big(\bar d_i\, z_{ij}\big)
# $$
#
# The new term is the dot product of $d_i$ with the way to neighbour $j$. It lets a head say "look across this
# edge, to its darker side", an instruction that means the same however the camera is held.
#
# Here is that instruction in code. A bright half plane crosses our node, at three angles. The arrow $d_i$ is
# a fixed multiple of the first moment, and the discs are the attention weights that it gives.


# %%
def steered_weights(s, z=z):
    """Every node's attention weights (L, 19), from the steering term alone."""
    d = -4 * moment(s, 1, z)  # a learned mix; this one points to the darker side
    scores = np.exp((np.conj(d)[:, None] * z).real) * (neighbours >= 0)
    return scores / scores.sum(axis=1, keepdims=True)


fig, axes = plt.subplots(1, 3, figsize=(7.5, 2.6), layout="constrained")
for ax, angle in zip(axes, np.radians([10, 75, 200]), strict=True):
    s = np.zeros(len(sphere))
    s[neighbours[node]] = (z[node] * np.exp(-1j * angle)).real > 0.1
    weights, arrow = steered_weights(s)[node], -4 * moment(s, 1)[node]
    assert np.allclose(steered_weights(s, scrambled)[node], weights), "the frame should cancel"
    ax.scatter(z[node].real, z[node].imag, 420, s[neighbours[node]], cmap="cividis")
    ax.scatter(z[node].real, z[node].imag, 1200 * weights, "white")
    ax.arrow(0, 0, arrow.real, arrow.imag, width=0.07, color=sphereviz.COLOURS["steered"])
    ax.set(xlim=(-2.9, 2.9), ylim=(-2.9, 2.9), aspect=1)
    ax.axis("off")
plt.show()

# %% [markdown]
# The pattern turns with the edge, and the random frames of the last section change nothing.
#
# Now a trained head. We have switched off its content term, to leave the geometry. The position bias can only
# draw rings; the steering term is a ramp. Switch **steering** off and on, and click other nodes near an edge
# to see the ramp turn with it.

# %%
heads = sphereviz.attention(models=["steered"], block="encoder2.0", head=3, content=False)
heads

# %%
heads.set(scene="room 4", block="encoder2.0", head=3, node=436, steering=False)
unsteered = heads.weights
heads.set(steering=True)
assert not np.allclose(heads.weights, unsteered, atol=1e-3), "the trained head should use its steering"

# %% [markdown]
# ## Finding up
#
# You can tell which way is up in a tilted photograph: lamps hang, and chairs stand. A network can do the
# same. At the coarsest rank, where each node has seen much of the room, node $i$ casts a scalar **vote**
# $v_i$ for its own direction $p_i$. The votes are averaged by area, and the result is scaled to about length
# 1:
#
# $$
# m = \frac1L \sum_i \omega_i\, v_i\, p_i,
# \qquad \hat{u} = \frac{m}{\sqrt{|m|^2 + \varepsilon^2}}
# $$
#
# Turn the picture by $R$. The votes are equivariant, so the vote that was cast at $p$ is now cast at $Rp$,
# and $m$ becomes $Rm$. Training adds a loss proportional to $1 - \hat{u} \cdot \text{up}$. Below are the
# trained model's votes in a tilted room, less their mean.

# %%
model = so3.load("steered")
turn = so3.yaw_pitch_roll(yaw=20, pitch=55)
rgb, _, true_up = (x.numpy() for x in rooms.at_rank(model.config.rank).sample(4, turn))

coarse = torch.tensor(so3.trace(model, so3.normalise(rgb)).features["bottleneck"])
votes = model.up_vote.vote(model.up_vote.norm(coarse)).detach()[:, 0]
up = model.predict(rgb).up
assert np.degrees(so3.geodesic_distance(up, true_up)) < 10, "the inferred up should be near the true one"

marks = [sphereviz.Markers(true_up, size=9, hollow=True), sphereviz.Markers(up, "green")]
sphereviz.plot({"true up (ring) and inferred up (dot)": rgb, "votes": votes - votes.mean()}, marks=marks)

# %% [markdown]
# The decoder then gets back what the baseline had, measured from $\hat{u}$ instead of from the $z$ axis:
# sines and cosines of each node's height $\hat{u} \cdot p_i$, and an "uphill" arrow for the heads to steer
# by. The height is a dot product of two things that turn together, so it moves with the picture like any
# other feature. It is a latitude encoding that tilts with the room.
#
# ### Exercise 9.2: count the votes
#
# Write $\hat{u}$. Before you do, think about what $\varepsilon$ is for: the check will also try a picture in
# which every node votes alike.


# %% tags=["exercise", "nbval-check-output"]
def inferred_up(votes, points, weights, epsilon):
    """votes (L,), unit points (L, 3), area weights (L,) with mean 1 -> û, (3,)."""
    # BEGIN SOLUTION
    m = (weights * votes) @ points / len(points)
    return m / np.sqrt(m @ m + epsilon**2)
    # END SOLUTION


check.inferred_up(inferred_up)

# %% [markdown]
# A grey sphere is unchanged by every rotation, so its up must be a vector that every rotation leaves alone.
# The only such vector is zero. No equivariant method can name an up for every picture, and a good one says
# so.

# %% tags=["nbval-check-output"]
no_up = model.predict(np.full_like(rgb, 0.5)).up
assert not no_up.any(), "a blank picture should have no up"
print("up of a grey sphere:", abs(no_up).tolist())

# %% [markdown]
# ## Is it really symmetric?
#
# One more change is needed. The paper's pooling breaks ties by node number (lesson 6), so the steered model
# shares each midpoint equally between its two parents. Now every step commutes with the mesh's 120
# symmetries, under which nodes land exactly on nodes. A claim about the *design* must hold for any weights,
# so we test untrained networks.
#
# > **Predict.** Which variants reach the rounding error of float32, about $10^{-6}$?
# >
# > <details><summary>None</summary>✗ No. Go on, and see.</details>
# > <details><summary>Only steered</summary>✓ Yes.</details>
# > <details><summary>paper and steered</summary>✗ No. Go on, and see.</details>


# %%
def worst_error(variant):
    torch.manual_seed(0)
    network = so3.build(variant, size="tiny", rank=4)
    x = rooms.at_rank(4)[4].rgb
    maps = np.stack([so3.rotation_map(4, symmetry) for symmetry in sphere.symmetries])  # (120, L)
    logits = network.predict(x).logits
    errors = network.predict(x[maps]).logits - logits[maps]
    return float(errors.norm(dim=(1, 2)).max() / logits.norm())


worst = {variant: worst_error(variant) for variant in ("baseline", "paper", "steered")}
for variant, error in worst.items():
    print(f"{variant:8}  worst relative error {error:.2g}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert worst["steered"] < 1e-4 and min(worst["baseline"], worst["paper"]) > 1e-2, (
    "only steered should be exact"
)

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# The baseline reads the coordinates, and the paper's model breaks ties. Only `steered` does neither. For any
# other rotation the nodes sample slightly different points of the scene, so a small error remains, as it does
# for every model on a mesh.
#
# </details>

# %% [markdown]
# ## What it buys
#
# These runs have the same budget as the ablation of lesson 8. We start from symmetric pooling alone, and add
# each idea by itself; `steered` has both.
#
# > **Predict.** Which is worth more: seeing shapes, or knowing up?
# >
# > <details><summary>Seeing shapes</summary>✓ Yes.</details>
# > <details><summary>Knowing up</summary>✗ No. Go on, and see.</details>
# > <details><summary>They are worth the same</summary>✗ No. Go on, and see.</details>

# %% tags=["nbval-check-output"]
turned = so3.results("evidence").scores("so3_miou")
rows = ("paper", "symmetric", "inferred-up", "steering", "steered", "planar-augmented")
score = {row: np.mean(turned[row]) for row in rows}
for row, value in score.items():
    seeds = " and ".join(f"{run:.1f}" for run in turned[row])
    print(f"{row:16} SO(3) mIoU {seeds}  {'█' * round(value)}")

# %% tags=["claims"] jupyter={"source_hidden": true}
# Checks of the answer. Run them, and open them after you have chosen yours.
assert score["steering"] > score["inferred-up"] + 2 > score["symmetric"] + 4, (
    "steering should buy more than up"
)
assert score["steered"] > score["paper"] + 8 and score["symmetric"] < score["paper"] + 1, (
    "both should beat the paper's model, and symmetry alone not"
)
assert abs(score["steering"] + score["inferred-up"] - score["symmetric"] - score["steered"]) < 1, (
    "the two gains should about add"
)
assert 1 < score["planar-augmented"] - score["steered"] < 3, "the augmented U-Net should stay just ahead"

# %% [markdown]
# <details><summary><b>Why</b> (open this after you have run the cells above)</summary>
#
# Exact symmetry alone buys no accuracy. Steering buys the most, up helps too, and the two gains about add.
# Together they make up most of the distance to lesson 8's best rival, the planar U-Net trained under all
# rotations, which stays two points ahead in these short runs. What `steered` has and the U-Net lacks is the
# exact symmetry that we measured above, and an up to level the picture by.
#
# </details>

# %% [markdown]
# `steered` learns up only at its coarsest rank, and uses it weakly. Lesson 15 takes both ideas to their end,
# and doubles the score.
#
# Three of the bundled models trained far longer, each on the same rooms for the same number of steps. There
# is no U-Net among them, so we do not know which of the two wins a long run.

# %%
results = {name: so3.results(name) for name in ("baseline", "paper", "steered")}
reports = {name: result["scores"]["resampled"] for name, result in results.items()}

fig, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for name, report in reports.items():
    ax.plot(report["tilts"], report["tilt_mious"], "o-", color=sphereviz.COLOURS[name], label=name)
ax.set(xlabel="added tilt (degrees)", ylabel="mIoU on unseen rooms", ylim=(0, 100), xticks=report["tilts"])
ax.legend(frameon=False, loc="center right")
plt.show()

# %% tags=["nbval-check-output"]
for name, report in reports.items():
    print(f"{name:8}  base {report['base_miou']:.1f}   SO(3) {report['so3_miou']:.1f}")
print(f"steered finds up to a median of {reports['steered']['up_error']:.1f}°")
leads = [each["steered"]["so3_miou"] - each["paper"]["so3_miou"] for each in so3.results("lead")["sets"]]
print(f"on {len(leads)} sets of rooms, it leads paper by {min(leads):.1f} to {max(leads):.1f}")

assert len({(result["dataset"], result["recipe"]["steps"]) for result in results.values()}) == 1, (
    "the three should have had the same rooms and steps"
)
assert reports["steered"]["so3_miou"] > reports["paper"]["so3_miou"] + 5, (
    "steered should lead the paper's model"
)
assert abs(reports["steered"]["so3_miou"] - reports["baseline"]["base_miou"]) < 2, (
    "and match the level baseline"
)

# %% [markdown]
# In *any* orientation, the steered model does about as well as the baseline does on nearly level rooms. The
# price that lesson 7 found is paid back. Three cautions go with that. It is one run of each model. Inferred
# up is trained on a label, true up, that the others are not given, though it is free for any level dataset.
# And these are generated rooms: we have not measured this on Stanford2D3D.
#
# Try it. Turn the room, watch the green arrow, and press **Auto-level**.

# %%
demo = sphereviz.rotation(models=["baseline", "paper", "steered"], pitch=50, roll=110)
demo

# %%
demo.load(4)  # whatever scene you have left it on
demo.set(yaw=70, pitch=50, roll=110)
found, true = demo.results["steered"].up, demo.rotation.apply([0, 0, 1])
assert np.degrees(so3.geodesic_distance(np.array(found), true)) < 10, "the inferred up should follow the room"

# %% [markdown]
# ## What to remember
#
# - Equivariance forbids directions that come from the coordinates. Directions that come from the picture are
#   allowed, because they turn with it.
# - A quantity may depend on the frame if it does so in a known way, and the dependence cancels before the
#   result is used as a plain feature.
# - Up can be inferred as a weighted mean of directions. For a symmetric picture it has to be zero.
# - Test a design's symmetry with random weights, on the mesh's exact symmetries.
#
# **Sources.** Features that turn with the frame are the subject of Cohen et al., *Gauge equivariant
# convolutional networks and the icosahedral CNN* (2019), de Haan et al., *Gauge equivariant mesh CNNs* (2021)
# and Basu et al., *Equivariant mesh attention networks* (2022). Inferring a pose, and working relative to it,
# follows Kaba et al., *Equivariance with learned canonicalization functions* (2023).
#
# Next: [10. Your own data](10_your_data.ipynb)
