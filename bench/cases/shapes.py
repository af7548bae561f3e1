"""Both models of series against their peers, on synthetic data of shapes far from SwedishLeaf's."""

from collections.abc import Iterator
from functools import partial

from harness import Bench, Row, field, peak, seconds
from inputs import write_series

SHAPES = [(1000, 15, 100), (60, 40, 3), (150, 500, 5), (80, 3000, 2), (4000, 60, 10)]


def measure(bench: Bench) -> Iterator[Row]:
    for rows, length, classes in SHAPES:
        table = write_series(bench.scratch / "series.tsv", rows, length, classes)
        for model, peer, script in [("convnet", "JAX", "convnet_cv.py"), ("flim1d", "MiniRocket", "minirocket_cv.py")]:
            work = f"`cv` {model}, {rows:,} rows of {length:,}, {classes} classes"
            if not bench.wants(work):
                continue
            ours, theirs = bench.in_turn(
                partial(bench.arbora, "cv", table, "--model", model, "--folds", 4),
                partial(bench.peer, script, table, "--folds", 4),
            )
            own, other = ours[0].result["results"][0], theirs[0].result["accuracy"]
            quality = f"{own['accuracy']['mean']:.3f} ({other[own['head']] if peer == 'JAX' else other:.3f})"
            yield Row(work, seconds(ours), {peer: field(theirs, "seconds")}, peak(ours), quality)
