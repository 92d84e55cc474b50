"""Writes one file of each kind that users store, with the answers that go with it.

Run it once with each release that changes a format, in an empty folder named for the version:

    cd tests/released/version1 && python ../write_files.py

What is stored is never written again: `test_files.py` holds every later release to opening it.
"""

import dataclasses
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch

import so3uformer as so3
from so3uformer.cli import main

TOY = {"rank": 2, "widths": (16, 16), "encoder_heads": (1, 1), "decoder_heads": (1,)}
RECIPE = {"steps": 6, "batch_size": 2, "log_every": 1, "validate_every": 2, "validation_rotations": 1}
QUIET = {"progress": False, "device": "cpu"}


def colours(rank):
    return np.float32(0.5 + 0.4 * np.sin(so3.icosphere(rank).points @ [[3, 1, 0], [0, 4, 1], [1, 0, 5]] + 1))


def answer(model):
    with torch.no_grad():
        return model(torch.tensor(so3.normalise(colours(model.config.rank)))[None])[0, :42].numpy()


def planar_answer(model):
    return model.predict(colours(model.config.rank)).logits[:42]


def splits(root="folder"):
    return (so3.LabelledFolder(root, split, ignore=0, level=True) for split in ("train", "val"))


def starts():
    """The model and settings of each stored run."""
    torch.manual_seed(0)
    frozen = so3.load("weights/steered.safetensors")
    frozen.encoder.requires_grad_(False)
    return {
        "scratch": (so3.build("steered", "tiny", **TOY), {}),
        "fine-tuned": (frozen, {"optimiser": "adamw"}),
    }


def write_weights():
    from so3uformer.photos.model import PHOTO, PhotoModel

    torch.manual_seed(0)
    thin = TOY | {"widths": (8, 8)}
    sizes = {"widths": (4,) * 3, "depths": (1,) * 3, "encoder_heads": (1,) * 3, "decoder_heads": (1,) * 2}
    photo = dataclasses.replace(PHOTO, rank=6, backbone_layers=(1,), **sizes)
    models = {
        "baseline": so3.build("baseline", "tiny", **thin),
        "paper": so3.build("paper", "tiny", classes=("<b>sea</b>", "陸"), **thin).double(),
        "steered": so3.build("steered", "tiny", **TOY),
        "planar": so3.PlanarUNet(so3.PlanarConfig(rank=2, widths=(4, 8))),
        "photo": PhotoModel(photo),
    }
    answers = {}
    for name, model in models.items():
        for parameter in model.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
        so3.save(model, path := f"weights/{name}.safetensors", half=name in ("steered", "photo"))
        answers[name] = (planar_answer if name == "planar" else answer)(so3.load(path))
    return answers


def write_runs():
    def stop(run):
        if run.step == 3:
            raise KeyboardInterrupt

    train, val = splits()
    for name, (model, settings) in starts().items():
        so3.train(
            model, train, out=f"runs/{name}", validation=val, callback=stop, **RECIPE | QUIET | settings
        )
    return {
        f"run {name}": answer(so3.train(model, train, validation=val, **RECIPE | QUIET | settings).model)
        for name, (model, settings) in starts().items()
    }


def write_pose35():
    """From a temporary copy, so that the record names no folder of this machine."""
    with tempfile.TemporaryDirectory() as elsewhere:
        so3.write_pose35(shutil.copytree("folder", Path(elsewhere, "folder")), "pose35", seed=2)
    return {f"pose35 {n}": s.labels for n, s in enumerate(so3.LabelledFolder("pose35", ignore=0, rank=2))}


if __name__ == "__main__":
    torch.set_num_threads(1)
    rooms = {split: so3.Rooms(n, max_tilt=0, split=split) for split, n in (("train", 2), ("val", 1))}
    so3.write_folder("folder", rooms, height=16)
    np.savez_compressed("answers.npz", **write_weights(), **write_runs(), **write_pose35())
    words = "--rows baseline --set rank=2 --set widths=4,4 --count 1 --steps 1 --rotations 1 --no-progress"
    assert main(["ablate", "--out", "ablation", *words.split()]) == 0
    shutil.rmtree("ablation/baseline-0")
    assert json.loads(Path("pose35/pose35.json").read_text())["complete"]
    for lock in Path().rglob(".lock"):
        lock.unlink()
