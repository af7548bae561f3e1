"""Cross-validating the convnet, against JAX. PyTorch is several times slower than JAX here, so it is not run."""

from collections.abc import Iterator
from functools import partial

from harness import Bench, Row, field, peak, seconds


def measure(bench: Bench) -> Iterator[Row]:
    for name, folds in [("ucr/SwedishLeaf", 10), ("leaves100/data_Sha_64.txt", 16)]:
        path = bench.data / name
        files = sorted(path.glob("*.tsv"), reverse=True) or [path]
        in_f32 = bench.scratch / "f32.toml"
        in_f32.write_text('[convnet]\nprecision = "f32"')
        default, exact, jax = bench.in_turn(
            partial(bench.arbora, "cv", path, "--folds", folds),
            partial(bench.arbora, "cv", path, "--folds", folds, "--model", in_f32),
            partial(bench.peer, "convnet_cv.py", *files, "--folds", folds),
        )
        for ours, precision in [(default, ""), (exact, " in f32")]:
            quality = ", ".join(
                f"{result['head']} {result['accuracy']['mean']:.3f} ({jax[0].result['accuracy'][result['head']]:.3f})"
                for result in ours[0].result["results"]
            )
            work = f"`cv {name} --folds {folds}`{precision}"
            yield Row(work, seconds(ours), {"JAX": field(jax, "seconds")}, peak(ours), quality)
