"""Times jobs on the device beside their peers."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
from harness import Bench, Run
from on_gpu import inputs

HEADER = [
    "work",
    "Arbora",
    "fastest peer in f32",
    "ratio",
    "with TF32",
    "ratio",
    "whole processes",
    "ratio",
    "accuracy",
]

# A peer's script and arguments, by its name.
Peers = dict[str, tuple[object, ...]]


@dataclass
class Timer:
    bench: Bench
    device: str
    scale: float
    has_peers: bool

    def run_all(self, series_directory: Path | None) -> Iterator[str]:
        yield from self.time_series(series_directory)
        yield from self.time_kmeans()
        yield from self.time_images()

    def get_peer_device(self) -> tuple[str, str]:
        return "--device", "cuda" if self.device.startswith("cuda") else "cpu"

    def compare(
        self, work: str, arguments: tuple[object, ...], peers: Peers, key: str = "seconds", has_tf32: bool = True
    ) -> Iterator[str]:
        """Yields the row of `work`. `key` names the steady-state time in Arbora's JSON."""
        if not self.bench.wants(work):
            return
        runs = [self.bench.arbora(*arguments, "--device", self.device) for _ in range(self.bench.runs)]
        steady, whole = median(run.result[key] for run in runs), median(run.seconds for run in runs)
        cells = [work, f"{steady:.3g} s"]
        peer_runs: list[tuple[str, Run]] = []
        for flags in [(), ("--tf32",)]:
            is_run = self.has_peers and (has_tf32 or not flags)
            latest = [self.run_peer(name, (*command, *flags)) for name, command in peers.items() if is_run]
            peer_runs += latest
            cells += format_fastest([(run.result["seconds"], name) for name, run in latest], steady)
        peer_cell, ratio = format_fastest([(run.seconds, name) for name, run in peer_runs], whole)
        accuracies = [result["accuracy"]["mean"] for result in runs[0].result.get("results", [])]
        accuracies += [run.result["accuracy"] for _, run in peer_runs[:1] if "accuracy" in run.result]
        cells += [f"{whole:.3g} s, {peer_cell}", ratio, ", ".join(f"{accuracy:.3f}" for accuracy in accuracies)]
        yield f"| {' | '.join(cells)} |"

    def run_peer(self, name: str, command: tuple[object, ...]) -> tuple[str, Run]:
        run = self.bench.peer(str(command[0]), *command[1:])
        print(f"{name}, {command[-1]}: {run.result}, {run.seconds:.3g} s in all", file=sys.stderr)
        return name, run

    def time_series(self, source: Path | None) -> Iterator[str]:
        series, labels, table = inputs.write_series(self.bench.scratch, source)
        for repeat_count in sorted({max(1, round(10 * self.scale)), 1}, reverse=True):
            protocol = "--folds", 10, "--repeats", repeat_count, "--epochs", max(1, round(60 * self.scale))
            script = "gpu_convnet.py", series, labels, *protocol, *self.get_peer_device()
            peers: Peers = {"PyTorch": (*script, "--engine", "graphs"), "JAX": (*script, "--engine", "jax")}
            work = f"`cv` of the convnet, {10 * repeat_count} folds"
            yield from self.compare(work, ("cv", series, *protocol, "--head", "softmax"), peers)
        peers = {"MiniRocket": ("minirocket_cv.py", table)} if find_spec("aeon") else {}
        yield from self.compare(
            "`cv` of `flim1d`, 10 folds", ("cv", series, "--model", "flim1d"), peers, has_tf32=False
        )

    def time_kmeans(self) -> Iterator[str]:
        points, centroids = self.bench.scratch / "points.npy", self.bench.scratch / "centroids.npy"
        row_count = round(10_000_000 * self.scale)
        engines = {"PyTorch": "torch", "JAX": "jax"} | ({"flash-kmeans": "flash"} if find_spec("flash_kmeans") else {})
        script = "gpu_kmeans.py", points, centroids, *self.get_peer_device()
        peers: Peers = {name: (*script, "--engine", engine) for name, engine in engines.items()}
        for cluster_count in (30, 1000):
            work = f"a `kmeans` round, {row_count:,} × 147, k = {cluster_count:,}"
            if self.bench.wants(work):
                if not points.exists():
                    inputs.write_points(points, row_count)
                np.save(centroids, np.load(points, "r")[:cluster_count])
                arguments = "kmeans", points, "--init", centroids, "--rounds", 10
                yield from self.compare(work, arguments, peers, "seconds_per_round")
        points.unlink(missing_ok=True)

    def time_images(self) -> Iterator[str]:
        names = "train", "markers", "tiles", "mosaic.tif", "flim.safetensors", "out.csv"
        train, markers, tiles, mosaic, model, output = (self.bench.scratch / name for name in names)
        sources = inputs.write_training_tiles(train, markers)
        self.bench.arbora("train", train, "--markers", markers, "--head", "svm", "--out", model, "--device", "cpu")

        tile_count = round(100_000 * self.scale)
        work = f"`predict` {tile_count:,} tiles"
        if self.bench.wants(work):
            inputs.link_tiles(tiles, sources, tile_count)
            peers: Peers = {"PyTorch": ("gpu_flim.py", tiles, *self.get_peer_device())}
            yield from self.compare(work, ("predict", model, tiles), peers)

        tiles_per_side = round(250 * self.scale**0.5)
        work = f"`map` {(tiles_per_side * inputs.TILE) ** 2 / 1e6:.0f} megapixels"
        if self.bench.wants(work):
            inputs.write_mosaic(mosaic, tiles_per_side)
            peers = {"PyTorch": ("gpu_flim.py", mosaic, *self.get_peer_device())}
            yield from self.compare(work, ("map", model, mosaic, "--out", output), peers)


def format_fastest(times: list[tuple[float, str]], own_seconds: float) -> list[str]:
    """The cells for the lowest of `times`, and for its ratio to `own_seconds`."""
    if not times:
        return ["not run", ""]
    seconds, name = min(times)
    return [f"{name} {seconds:.3g} s", f"{seconds / own_seconds:.1f}×"]
