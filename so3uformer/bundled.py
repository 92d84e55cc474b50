"""Where the sample panoramas, trained weights and stored results are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

# A wheel holds data/ inside the package; a checkout holds it beside the package.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"
