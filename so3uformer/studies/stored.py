"""Results kept as JSON, which notebooks and docs read instead of training for hours."""

import math
from abc import ABC, abstractmethod
from typing import Any

from ..bundled import DATA
from ..jsonfiles import read_json
from ..tasks.report import score_keys
from ..tasks.tables import Table, figure, percent
from ..training.config import check_choice

FORMAT = 1


class _Shown(dict[str, Any], ABC):
    @abstractmethod
    def table(self) -> Table: ...

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


class Ablation(_Shown):
    """The results of `ablate` as plain data, which displays as a table.

    `["runs"]` has one entry for each row and seed; `["setup"]` has what they share.
    """

    def scores(self, score: str = "so3_miou", method: str = "resampled") -> dict[str, list[float]]:
        """For each row, one score for each seed. `method` is "resampled" or, for rooms, "afresh"."""
        rows: dict[str, list[float]] = {}
        for run in self["runs"]:
            if (value := run["scores"].get(method, {}).get(score)) is not None:
                rows.setdefault(run["row"], []).append(value)
        return rows

    def table(self) -> Table:
        """One line for each row, with the scores of its seeds side by side."""
        metric = next((run["scores"]["resampled"].get("metric") for run in self["runs"]), None) or "mIoU"
        (base, turned), text = score_keys(metric), percent if metric == "mIoU" else figure
        columns = {
            f"base {metric}": self.scores(base),
            f"SO(3) {metric}": self.scores(turned),
            "SO(3), afresh": self.scores(turned, "afresh"),
            "up error (°)": self.scores("up_error"),
        }
        columns = {title: scores for title, scores in columns.items() if scores}
        labels = {run["row"]: run["label"] for run in self["runs"]}
        rows = [
            [label, *(", ".join(map(text, scores.get(row, [math.nan]))) for scores in columns.values())]
            for row, label in labels.items()
        ]
        on_training_data = self["setup"]["test"] == self["setup"]["dataset"]
        return Table(["on the training data, " * on_training_data + "last weights of", *columns], rows)


class DigitTable(_Shown):
    """The results of `benchmark_digits`. `["runs"]` has one entry for each row and training."""

    def accuracy(self, row: str, training: str, test: str) -> float:
        """In percent, or NaN if it has not been run. `training` and `test` are "NR" or "R"."""
        runs = (run for run in self["runs"] if (run["row"], run["training"]) == (row, training))
        return next((run["accuracy"][test] for run in runs), math.nan)

    def table(self) -> Table:
        columns, rows = (("NR", "NR"), ("R", "R"), ("NR", "R")), []
        for row, run in {run["row"]: run for run in self["runs"]}.items():
            scores = (self.accuracy(row, *column) for column in columns)
            cells = ("-" if math.isnan(score) else f"{score:.2f}" for score in scores)
            rows.append([run["label"], f"{run['parameters']:,}", *cells])
        return Table([f"% right of {self['setup']['split']}", "parameters", *map("/".join, columns)], rows)


def results(name: str) -> dict[str, Any]:
    """A result that ships with the library.

    "evidence" is an `Ablation` of every design at size `tiny`. A model's name, such as "steered", gives its
    `recipe`, `hardware`, `seconds`, training `history`, and `scores`: a `Report.to_dict()` under "resampled"
    and another under "afresh". "lead" has the scores of `paper` and `steered` on each of several `sets`
    of rooms. "upright" has the `stages` of its training, and "upright_scores" its `card` and `sets`. "photos"
    has every model's answers on the real photographs. "depth" is an `Ablation` for that task, and "digits" a
    `DigitTable`.
    """
    paths = {path.stem: path for path in sorted((DATA / "results").glob("*.json"))}
    check_choice("a stored result", name, tuple(paths))
    stored = read_json(paths[name])
    if "runs" not in stored:
        return stored
    return DigitTable(stored) if "split" in stored["setup"] else Ablation(stored)
