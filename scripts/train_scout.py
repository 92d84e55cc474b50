"""Train the small classifier with which `segment` knows a picture that is plainly not an interior.

    python scripts/train_scout.py --out runs/scout

It sees generated rooms, landscapes, streets and patterns, and no photograph. This writes
OUT/scout.safetensors, which belongs in data/. The same command again resumes.
"""

import argparse
from pathlib import Path

import torch
from not_interiors import outdoors, pattern
from roughening import blur, chance, draw_crop, mesh_tables, noise, wear

import so3uformer as so3
from so3uformer.photos import scout

BATCH = 16


class RoomsAndOthers(so3.SphereDataset):
    """Every second picture is an interior."""

    rank, classes = scout.RANK, scout.CLASSES

    def __init__(self, count: int) -> None:
        self.rooms = so3.Rooms(count // 2, seed=3, rank=self.rank, max_tilt=180)

    def __len__(self) -> int:
        return 2 * len(self.rooms)

    def __getitem__(self, index: int) -> so3.Sample:
        room, (points, ring) = self.rooms[index // 2], mesh_tables(self.rank, torch.device("cpu"))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(index)
            if index % 2:
                rgb = wear(so3.Sample(*(field[None] for field in room))).rgb[0]
                if chance(0.2):  # bare stone, or a crowd of small things
                    rgb = rgb * (0.3 * torch.rand(()) * (noise(points, 16) + noise(points, 40))).exp()
                shown = rgb.any(dim=1, keepdim=True)
                rgb = torch.lerp(rgb, blur(rgb[None], ring)[0], 0.7 * torch.rand(())) * shown
            else:
                rgb = (outdoors(room.rgb, points, room.up) if chance(0.8) else pattern(points)).clamp(1e-3, 1)
                rgb = torch.lerp(rgb, blur(rgb[None], ring)[0], 0.4 + 0.6 * torch.rand(()))  # as filtered
                rgb = rgb * draw_crop(points, room.up)[:, None] if chance(0.125) else rgb
        return so3.Sample(rgb.clamp(0, 1), torch.tensor(index % 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=600)
    options = parser.parse_args()
    torch.manual_seed(0)
    model = so3.SphereModel(scout.Scout(), scout.RANK, so3.Classification(scout.CLASSES), in_channels=3)
    run = so3.train(
        model,
        RoomsAndOthers(options.steps * BATCH),
        steps=options.steps,
        batch_size=BATCH,
        learning_rate=1e-2,
        rotate="none",
        jitter=0.5,
        out=options.out / "run",
        log_every=100,
        progress=False,
        callback=lambda run: print(f"step {run.step}: loss {run.history[-1]['loss']:.3f}", flush=True),
    )
    if not run.interrupted:
        so3.save(model, options.out / "scout.safetensors", half=True)


if __name__ == "__main__":
    main()
