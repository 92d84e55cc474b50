"""`so3uformer pose35`."""

from pathlib import Path


def pose35(source: Path, destination: Path, /, *, seed: int = 0) -> None:
    """Copy a dataset with every panorama tilted by up to 35°.

    Each gets the authors' rotation for its file name.
    Colour, labels, depth and invalid regions turn together, and pose35.json records each rotation.
    Run it again to finish a copy that was cut short. With --pose35, train and evaluate need no copy.

    Parameters
    ----------
    source
        The root of Stanford2D3D, or a folder with classes.txt, images/ and masks/.
    destination
        A new folder, or an earlier copy of the same source.
    seed
        The paper's benchmark is seed 0.
    """
    from ..datasets.pose35_copy import write_pose35

    written = write_pose35(source, destination, seed)
    print(f"{destination} is complete; panoramas written now: {written}")
