"""The convnet's accuracy in int8 and in f32, on the given split of each archive set. No peer runs here."""

from collections.abc import Iterator
from statistics import mean, stdev

from harness import Bench

SEEDS = 12


def measure(bench: Bench) -> Iterator[str]:
    sets = sorted(path for path in (bench.data / "ucr").iterdir() if path.is_dir())
    runs = {}
    for precision in ("int8", "f32"):
        recipe = bench.scratch / f"{precision}.toml"
        recipe.write_text(f'[convnet]\nprecision = "{precision}"')
        runs[precision] = bench.arbora("cv", *sets, "--given-split", "--repeats", SEEDS, "--model", recipe)
    for head in ("softmax", "svm", "knn"):
        rough, exact = (
            [result["accuracy"]["mean"] for result in run.result["results"] if result["head"] == head]
            for run in runs.values()
        )
        error = stdev(a - b for a, b in zip(rough, exact)) / len(rough) ** 0.5
        quality = f"{mean(rough):.4f} ({mean(exact):.4f}); standard error of the gap {error:.4f}"
        yield f"| {head} head on {len(rough)} sets × {SEEDS} seeds, in int8 (and f32) | | | | | {quality} |"
