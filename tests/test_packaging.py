"""The built wheel works away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_segments_a_photo_and_hands_out_the_course(tmp_path):
    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT)
    (wheel,) = (tmp_path / "dist").iterdir()
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", wheel)
    where = "import so3uformer.bundled as b, sphereviz.course as c; print(b.DATA, c.NOTEBOOKS, sep='\\n')"
    assert all(Path(line).is_relative_to(tmp_path) for line in run(sys.executable, "-c", where).splitlines())

    shutil.copy(ROOT / "data" / "panoramas" / "hotel_room.jpg", tmp_path / "room.jpg")
    run("site/bin/so3uformer", "segment", "room.jpg", "--out", "out", "--model", "steered")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"room_labels.png", "room_overlay.jpg"}

    run("site/bin/sphereviz", "lab", "course", "--show-config")  # Jupyter starts, and leaves at once
    assert {path.name for path in ROOT.glob("notebooks/[0-9]*.*")} <= {
        path.name for path in tmp_path.glob("course/*")
    }
