"""An exported page never changes one control with another, and disables what it lacks."""

from typing import get_args

import pytest

import so3uformer as so3
import sphereviz
from sphereviz.cli import Widget
from sphereviz.explorers.equivariance import FILTERS
from tests.viewer.patterns import small_model, train_briefly

pytestmark = pytest.mark.browser


def watched_run():
    train_briefly(small_model(), monitor := sphereviz.training())
    return monitor


LIGHTER = {
    "rotation": lambda: sphereviz.rotation(models=small_model()),
    "attention": lambda: sphereviz.attention(models=[small_model(), small_model()]),
    "equivariance": lambda: sphereviz.equivariance(FILTERS, rank=3),
    "scales": lambda: sphereviz.scales(models=small_model()),
    "upright": lambda: sphereviz.upright(model=so3.build("upright", "tiny", rank=4)),
    "training": watched_run,
}
# Uses enabled controls at random, and reports each one that did nothing or moved another.
WALK = """async (card) => {
    let seed = 1;
    const any = (items) => items[(seed = (seed * 48271) % 2147483647) % items.length];
    const all = (selector, root = card) => [...root.querySelectorAll(selector)];
    const read = () => Object.fromEntries(all(".sv-control").map((node, i) => {
        const input = node.querySelector("input, select");
        const pressed = node.querySelector("[aria-pressed=true]");
        const name = node.querySelector(".sv-label")?.innerText ?? (input ? node.innerText : `choice ${i}`);
        const value = input?.type === "checkbox" ? input.checked : input?.value ?? pressed?.innerText;
        return [name, { node, input, value }];
    }));
    const drawn = async () => { for (let n = 0; n < 2; n++) await new Promise(requestAnimationFrame); };
    const faults = [];
    let used = 0;
    for (let step = 0; step < 60; step++) {
        const before = read(), [name, { node, input, value }] = any(Object.entries(before));
        const others = all("button:enabled:not([aria-pressed=true]), option:enabled:not(:checked)", node);
        if (input?.disabled || (input?.tagName !== "INPUT" && !others.length)) continue;
        if (input?.type === "range") {
            for (const key of any([["ArrowLeft", "ArrowRight"], ["ArrowRight", "ArrowLeft"]])) {
                if (read()[name].value === value) input.dispatchEvent(new KeyboardEvent("keydown", { key }));
                await drawn();
            }
        } else if (input?.tagName === "SELECT") {
            any(others).selected = true;
            input.dispatchEvent(new Event("change"));
        } else (input ?? any(others)).click();
        await drawn();
        used++;
        for (const [other, now] of Object.entries(read())) {
            const moved = other in before && now.value !== before[other].value;
            if (moved !== (other === name)) faults.push([name, other]);
        }
    }
    return { faults, used };
}"""


@pytest.mark.parametrize("name", get_args(Widget))
def test_random_sequences_of_controls(exported, name):
    card = exported(LIGHTER.get(name, getattr(sphereviz, name))())
    walk = card.root.evaluate(WALK)
    assert walk["used"] >= 10 and not walk["faults"]

    card.press("Start again")
    values = card.root.locator("select, [role=switch], .sv-choice [aria-pressed=true]")
    read = "nodes => nodes.map((node) => [node.value, node.checked, node.innerText])"
    before = values.evaluate_all(read)
    card.click(0, 0.6, 0.4)
    card.drag(0, (0.5, 0.2), (0.5, 0.8))
    if card.root.get_by_role("button", name="Random", disabled=False).count():
        globe = int(name == "digits")  # whose first is the drawing pad, which stands still
        seen = {(card.press("Random"), card.text("message"), card.pixels(globe).tobytes()) for _ in range(4)}
        assert len(seen) > 1
    assert values.evaluate_all(read) == before and not card.text("error")
