"""Trains on 10 million marked patches, or on 100,000 tiles, on a cluster of real processes on this machine.

Prints the time and each process's peak memory. The images are random crops of the Tonga training tiles.
"""

import argparse
import re
import tempfile
from pathlib import Path

import cv2
import numpy as np
from cluster import Cluster, Process
from harness import Bench


def write_crops(bench: Bench, count: int, side: int, with_masks: bool) -> None:
    paths, rng = sorted(bench.data.glob("tonga/tiles/train/*/*.jpg")), np.random.default_rng(0)
    tiles = [(1 + (path.parent.name == "palm"), cv2.imread(str(path))) for path in paths]
    for folder in ("tiles", "masks"):
        (bench.scratch / folder).mkdir()
    for number in range(count):
        label, tile = tiles[number % len(tiles)]
        y, x = (len(tile) - side) // 2 + rng.integers(-8, 9, 2)
        cv2.imwrite(str(bench.scratch / f"tiles/{label}_{number}.jpg"), tile[y : y + side, x : x + side])
        if with_masks:
            cv2.imwrite(str(bench.scratch / f"masks/{label}_{number}.png"), np.full((side, side), label, "u1"))


def peak_megabytes(process: Process) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) * 1024 / 1e6


def measure(bench: Bench, has_masks: bool, options: list[str]) -> None:
    write_crops(bench, *((2_500, 64) if has_masks else (100_000, 32)), has_masks)
    markers = bench.scratch / "masks" if has_masks else bench.data / "tonga/markers"
    with Cluster(bench) as cluster:
        (coordinator,), workers = cluster.start_coordinators().values(), cluster.start_workers(2)
        train = ["train", bench.scratch / "tiles", "--markers", markers, "--out", bench.scratch / "model"]
        run = cluster.arbora(*train, *options)
        peaks = {"client": run.megabytes, "coordinator": peak_megabytes(coordinator)}
        peaks |= {f"worker {number}": peak_megabytes(worker) for number, worker in enumerate(workers, 1)}
    print(f"{run.seconds:.0f} s;", ", ".join(f"{name} {peak:.0f} MB" for name, peak in peaks.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbora", type=Path, help="the binary to run")
    parser.add_argument("data", type=Path, help="the real data")
    parser.add_argument("work", choices=["masks", "tiles"])
    parser.add_argument("options", nargs=argparse.REMAINDER, help="more options for `arbora train`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(Bench(args.arbora.resolve(), args.data, Path(scratch), 1), args.work == "masks", args.options)


if __name__ == "__main__":
    main()
