"""The pages that run their models in the browser, against Python."""

import numpy as np
import pytest
import torch
from PIL import Image

import so3uformer as so3
import sphereviz
from scripts.site import graphs
from scripts.site.live import FlatDemo, write_live
from scripts.site.tiles import with_tiles
from so3uformer.images.sampling import photo_nodes
from tests.viewer.browser import bytes_sent, live_card, static_host, visiting

TURN = {"yaw": 17, "pitch": -41, "roll": 123}
GLOBES = "session.frame.rows[0].slice(-3)"


@pytest.mark.parametrize("pitch", [0, 37, 89])
def test_the_graph_samples_as_the_library_does(pitch):
    rng, turn = np.random.default_rng(0), so3.yaw_pitch_roll(11, pitch, 5)
    pixels = rng.integers(0, 256, (graphs.HEIGHT, 2 * graphs.HEIGHT, 4), np.uint8)
    pixels[..., 3], classes = 255, pixels[..., 0] % 13
    pixels[100:200, 50:300] = 0
    points = torch.tensor(so3.icosphere(6).points @ turn.as_matrix())
    rgb, labels = graphs.read_panorama(torch.tensor(pixels), torch.tensor(classes), points)
    theirs, valid = photo_nodes(pixels, 6, rotation=turn)
    np.testing.assert_allclose(rgb, theirs, atol=1e-4)
    np.testing.assert_array_equal(labels, np.where(valid, so3.to_sphere(classes, 6, rotation=turn), 255))


@pytest.mark.parametrize("name", ["baseline", "paper", "steered"])
def test_tiles_change_no_answer(name):
    torch.manual_seed(0)
    model, x = so3.build(name, "tiny").double(), torch.rand(1, 10242, 3, dtype=torch.float64)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        torch.testing.assert_close(with_tiles(model)(x), model(x))


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    write_live(folder := tmp_path_factory.mktemp("live"))
    with static_host(folder) as address:
        yield address


def assert_agrees(page, demo):
    for name, (labels, fraction) in zip(
        demo.models, page.evaluate(f"{GLOBES}.map(g => [[...g.field.values], g.score.fraction])"), strict=True
    ):
        assert np.mean(labels == demo.results[name].labels) >= 0.999
        # With no truth, the page turns the level answer as a picture, and Python turns it by its nodes.
        assert 100 * fraction == pytest.approx(demo.scores[name], abs=0.2 if demo.test.has_truth else 1.5)


@pytest.mark.browser
def test_the_demo_agrees_with_python_on_a_room_and_on_an_upload(browser, host, tmp_path):
    with visiting(browser, host, "demo.html") as page:
        card = live_card(page)
        assert 15e6 < bytes_sent(page) < 25e6

        def turn():
            for trait, degrees in TURN.items():
                card.slide(trait.title(), degrees)

        turn()
        assert_agrees(page, demo := FlatDemo(**TURN))
        assert demo.shot().frame.message.startswith(card.text("message")[:40])
        card.press("Auto-level")
        page.wait_for_function("parseInt(session.frame.rows[0][0].score.text) < 6")

        requests = []
        page.on("request", lambda request: requests.append(request.url))
        demo = FlatDemo("hotel_room", **TURN)
        Image.fromarray(demo.test.scene.pixels).save(mine := tmp_path / "<b>mine.png")
        page.locator("input[type=file]").set_input_files(mine)
        page.wait_for_function("session.frame.state.scene === '<b>mine.png'")
        turn()
        assert_agrees(page, demo)
        card.drag(0, (0.5, 0.5), (0.7, 0.4))
        assert page.evaluate("session.state.scene") == "<b>mine.png"
        assert not [url for url in requests if not url.startswith("blob:")]

        Image.new("RGB", (400, 300)).save(flat := tmp_path / "flat.jpg")
        (text := tmp_path / "text.jpg").write_text("no picture")
        for file, cause in (flat, "twice as wide"), (text, "cannot read text.jpg"):
            page.locator("input[type=file]").set_input_files(file)
            page.get_by_role("alert").filter(has_text=cause).wait_for()
        assert page.evaluate("session.state.scene") == "<b>mine.png"


@pytest.mark.browser
def test_a_drawn_digit_is_read_as_python_reads_it(browser, host):
    with visiting(browser, host, "digits.html") as page:
        card = live_card(page)
        card.press("Clear")
        card.drag(0, (0.35, 0.3), (0.65, 0.3))
        card.drag(0, (0.65, 0.3), (0.45, 0.75))
        card.slide("Roll", 140)
        pad = sphereviz.digits(**page.evaluate("session.state"))
        chances = page.evaluate("session.frame.rows[1].map(chart => [...chart.series[0].y])")
        np.testing.assert_allclose(chances, 100 * np.array(list(pad.probabilities.values())), atol=1)
        assert "The spherical network reads 7" in card.text()


@pytest.mark.browser
def test_a_page_whose_models_do_not_arrive_says_so_and_stands_still(browser, host):
    with visiting(browser, host, "") as page:
        page.route("**/*.bin", lambda route: route.fulfill(status=404))
        page.goto(f"{host}demo.html")
        page.get_by_role("alert").filter(has_text="could not be fetched").wait_for()
        assert page.get_by_role("button", name="Upside down").is_disabled()
