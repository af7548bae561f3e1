"""Each job on the CPU and on the device, on the demo's files.

Applying one model must agree to rounding. Training compounds rounding, so it must agree in what the model scores.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import Bench

ROUNDING, SCORE = 1e-3, 0.06


def gaps(bench: Bench, device: str) -> Iterator[tuple[str, float, float]]:
    demo, devices = bench.data, ("cpu", device)

    def on_both(*arguments: object) -> list[dict[str, Any]]:
        return [bench.arbora(*arguments, "--device", device).result for device in devices]

    def gap(pair: list[Any]) -> float:
        return float(np.abs(np.subtract(*pair)).max() / max(1, np.abs(pair[0]).max()))

    leaves, tiles, markers = demo / "leaves.csv", demo / "tiles", ("--markers", demo / "markers")
    for name, arguments in {
        "convnet, flim1d": (leaves, "--model", "convnet,flim1d"),
        "flim": (tiles / "train", *markers),
    }.items():
        runs = on_both("cv", *arguments, "--folds", 3)
        yield f"cv {name}", gap([[it["accuracy"]["mean"] for it in run["results"]] for run in runs]), SCORE

    for name, training, test in [
        ("convnet", (leaves, "--model", "convnet", "--head", "softmax"), leaves),
        ("flim1d", (leaves, "--model", "flim1d"), leaves),
        ("flim, svm", (tiles / "train", *markers, "--head", "svm"), tiles / "test"),
        ("flim, conv", (tiles / "train", *markers, "--head", "conv"), tiles / "test"),
    ]:
        models = [bench.scratch / f"{number}.safetensors" for number in range(len(devices))]
        for model, place in zip(models, devices):
            bench.arbora("train", *training, "--out", model, "--device", place)
        scores = [bench.arbora("predict", model, test, "--device", "cpu").result["accuracy"] for model in models]
        yield f"train {name}", gap(scores), SCORE
        runs = on_both("predict", models[0], test)
        yield f"predict {name}", gap([[row["scores"] for row in run["predictions"]] for run in runs]), ROUNDING

    rng = np.random.default_rng(0)
    centres = 3 * rng.standard_normal((30, 147), np.float32)
    np.save(bench.scratch / "c.npy", centres)
    np.save(bench.scratch / "x.npy", rng.choice(centres, 50_000) + rng.standard_normal((50_000, 147), np.float32))
    runs = on_both("kmeans", bench.scratch / "x.npy", "--init", bench.scratch / "c.npy")
    yield "kmeans", gap([run["centroids"] for run in runs]), ROUNDING

    mapping = (demo / "plantation.tif", "--truth", demo / "palms.geojson", "--out", bench.scratch / "trees.csv")
    runs = on_both("map", demo / "detector.safetensors", *mapping)
    yield "map", gap([run["trees"] for run in runs]), 0.01
