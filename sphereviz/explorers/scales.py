"""Down and up the ranks: parents and ties, pooling and lifting, and what each stage of a model holds."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import traitlets

import so3uformer as so3
from so3uformer import geometry

from ..answers import component_colours
from ..charts import Chart, Dots, Line
from ..controls import Choice, Control, Slider
from ..explorer import Explorer
from ..fields import Colours
from ..frame import Frame, Globe, Panel, Score
from ..marks import Markers
from ..scenes import open_models
from ..state import grid
from .automatic import AUTOMATIC, AutomaticShelf
from .families import families_page
from .looking import BUNDLED

_TOP_RANK = 6
_PAGES = {"Parents": "parents", "Pool and lift": "resampling", "In a model": "features"}
_SAMPLINGS = {"Midpoint": "midpoint", "Geodesic": "geodesic", "Symmetric": "symmetric"}
_HINTS = {
    "parents": "Pooling gives each fine node to its nearest coarse node. Click a grey cell: which is that?",
    "resampling": "Send a picture down a rank and back. Slide σ, and compare the three designs.",
    "features": "Each stage's features, their three main components as colours. Drag to look around.",
}
_EXPORTED_SIGMAS = (0.01, 0.02, 0.04, 0.08, 0.15, 0.25, 0.4)


class Scales(Explorer):
    """What `scales` returns."""

    title = "Scales"

    page = traitlets.Enum(list(_PAGES.values()), "parents")
    rank = traitlets.CInt(4, min=1, max=_TOP_RANK)
    """The finer of the two ranks."""
    sampling = traitlets.Enum(list(_SAMPLINGS.values()), "geodesic")
    sigma = traitlets.CFloat(0.4, min=0.005, max=0.5)
    """σ of Eq. 16, in radians."""
    node = traitlets.CInt(1769, min=0, max=geometry.node_count(_TOP_RANK) - 1)
    """The picked node. At a rank too coarse to have it, the nearest one stands in."""
    scene = traitlets.Unicode()
    model = traitlets.Unicode()

    def __init__(self, scene: Any, models: Any, **state: Any) -> None:
        self._shelf = AutomaticShelf()
        # The bundled models wait until their page is opened.
        self._models = dict.fromkeys(BUNDLED) if models is None else open_models(models)
        self._picture = lru_cache(maxsize=2)(self._shelf.colours)
        self._stages = lru_cache(maxsize=4)(self._trace)
        super().__init__(**{"scene": self._shelf.add(scene), "model": list(self._models)[-1], **state})

    @property
    def round_trip(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scene's colours at `rank`, pooled, and lifted again."""
        picture = self._picture(self.scene, self.rank, for_model=False)
        pooled = geometry.SAMPLINGS[self.sampling].pool(self.rank) @ picture
        return picture, pooled, _lift(self.rank, self.sampling, self.sigma) @ pooled

    def draw(self) -> Frame:
        self.hint = _HINTS[self.page]
        pages, scenes = Choice("page", "", _PAGES), Choice("scene", "Scene", self._shelf.names)
        if self.page == "features":
            return self._features_page([pages, Choice("model", "Model", list(self._models)), scenes])
        controls: list[Control] = [
            pages,
            Choice("sampling", "Design", _SAMPLINGS),
            Slider("rank", "Fine rank", 1, _TOP_RANK),
        ]
        if self.page == "parents":
            panels, message = families_page(self.rank, self.sampling, self._node)
            return Frame([panels], [controls], message)
        bandwidth = [Slider("sigma", "σ, radians", 0.005, 0.5, 0.005)] * (self.sampling == "geodesic")
        return self._resampling_page([controls, [scenes, *bandwidth]])

    def export_states(self) -> Iterator[dict[str, Any]]:
        ranks, samplings = {self.rank, *range(1, 6)}, _SAMPLINGS.values()
        yield from grid(page=("parents", "resampling"), rank=ranks, sampling=samplings)
        yield from grid(page=["resampling"], rank=ranks, sampling=["geodesic"], sigma=_EXPORTED_SIGMAS)
        around = geometry.icosphere(self.rank).neighbours(2)[self._node]
        yield from grid(page=["parents"], node=around[around >= 0].tolist(), sampling=samplings)
        yield from ({"page": "features", "model": name} for name in self._models)

    @property
    def _node(self) -> int:
        return int(geometry.icosphere(self.rank).nearest(geometry.icosphere(_TOP_RANK).points[self.node]))

    def _resampling_page(self, controls: list[list[Control]]) -> Frame:
        picture, pooled, lifted = self.round_trip
        fine = geometry.icosphere(self.rank)
        row = _lift(self.rank, self.sampling, self.sigma)[[self._node]]
        point, sources = fine.points[self._node], fine.points[row.indices]
        lost = geometry.relative_error(lifted, picture)

        def globe(values: np.ndarray, title: str, **more: Any) -> Globe:
            return Globe(Colours(values, smooth=False), title, pick="node", height=250, **more)

        here = Markers(point, "yellow", size=4, hollow=True)
        panels: list[Panel] = [
            globe(picture, f"Rank {self.rank}"),
            globe(pooled, f"→ pooled to rank {self.rank - 1}", marks=[Markers(sources, "orange", size=2.5)]),
            globe(
                lifted,
                "→ lifted again",
                marks=[here],
                score=Score(f"{lost:.1%}", "error", 2 * lost, "orange"),
            ),
            self._kernel_chart(geometry.geodesic_distance(sources, point), row.data),
        ]
        return Frame([panels], controls, self._resampling_message(row.data))

    def _kernel_chart(self, distances: np.ndarray, weights: np.ndarray) -> Chart:
        reach = 4 * geometry.icosphere(self.rank).spacing
        series: list[Line | Dots] = [Dots(distances, weights, "orange", "Coarse nodes read", size=5)]
        if self.sampling == "geodesic":
            along = np.linspace(distances.min(), reach, 60)
            curve = weights.max() * geometry.geodesic_kernel(along, self.sigma)
            series.insert(0, Line(along, curve, "grey", "Eq. 16"))
        return Chart(
            series,
            f"How node {self._node} is lifted",
            x_label="distance, radians",
            y_label="weight",
            x_range=(0, reach),
            y_range=(0, 1.05),
            height=235,
        )

    def _resampling_message(self, weights: np.ndarray) -> str:
        if self.sampling == "midpoint":
            return (
                "This design, the baseline's, keeps every fourth node unfiltered, so fine detail aliases. "
                "Midpoints are lifted as the mean of two ends."
            )
        if self.sampling == "symmetric":
            return (
                "Each midpoint is shared by its two parents on the way down, and is their mean on the way "
                "up. There is no σ to choose."
            )
        evenness = weights.min() / weights.max()
        lesson = (
            "σ is wider than the mesh, so this is a box blur (the paper's σ is 0.4)."
            if evenness > 0.5
            else "The smaller σ, the closer lifting comes to midpoint interpolation. The paper's σ is 0.4."
        )
        return f"The farthest of the {len(weights)} candidates weighs {evenness:.2f} of the nearest. {lesson}"

    def _trace(self, scene: str, name: str) -> list[Globe]:
        if name not in self._models:
            raise ValueError(f"there is no model {name!r} here; choose from: {', '.join(self._models)}")
        model = self._models[name] or open_models(name)[name]
        picture = self._picture(scene, model.config.rank, for_model=True)
        panels = [
            Globe(Colours(picture), "picture", caption=f"rank {model.config.rank}, 3 channels", height=185)
        ]
        for stage, features in so3.trace(model, model.prepare(model.from_colours(picture))).features.items():
            caption = f"rank {geometry.rank_of(len(features))}, {features.shape[1]} channels"
            panels.append(Globe(component_colours(features), f"→ {stage}", caption=caption, height=185))
        return panels

    def _features_page(self, controls: list[Control]) -> Frame:
        panels = self._stages(self.scene, self.model)
        return Frame(
            [panels[: len(panels) // 2], panels[len(panels) // 2 :]],
            [controls],
            "The encoder trades nodes for channels, and the decoder trades them back. Within one globe, "
            "places of like colour have like features; colours mean nothing from one globe to the next.",
        )


@lru_cache(maxsize=2)
def _lift(rank: int, sampling: str, sigma: float) -> Any:
    return geometry.SAMPLINGS[sampling].lift(rank, sigma)


def scales(scene: Any = AUTOMATIC, models: Any = None, **state: Any) -> Scales:
    """Parents and their ties, pooling and lifting, and the features of each stage of a model.

    Args:
        scene: As for `rotation`: a test room's index, a sample panorama's name, a `Sample` or a panorama.
            By default the Earth, or a room where a model looks at it.
        models: As for `rotation`. By default, the bundled ones.
        state: Starting values of the traits `page` ("parents", "resampling" or "features"), `rank`,
            `sampling` ("midpoint", "geodesic" or "symmetric"), `sigma`, `node` and `model`.
    """
    return Scales(scene, models, **state)
