"""Score a model exactly as the paper's tables were scored."""

import os
from typing import Any

from ..datasets.stanford import Stanford2D3D
from ..images.files import StrPath
from ..models.base import Model
from ..tasks.report import Report
from ..training.evaluation import evaluate

SPLIT, ROTATIONS = "val", 10


def evaluate_as_published(
    model: Model | str | os.PathLike[str], root: StrPath, repository: StrPath, **options: Any
) -> Report:
    """`evaluate` on the authors' validation list, tilts, fixed mask and ten rotations.

    Args:
        model: A model, or a name or path for `load`, such as their `.pth` file.
        root: Stanford2D3D, or its Pose35 copy.
        repository: A folder that holds their `stanford2d3d_val.txt` and `stanford2d3d_mask_pretty.png`.
        options: For `evaluate`, such as `device` or `height`.
    """
    dataset = Stanford2D3D.as_published(root, repository, SPLIT)
    options.setdefault("tilts", ())
    return evaluate(model, dataset, ROTATIONS, draw="published", **options)
