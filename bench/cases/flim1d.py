"""Cross-validating flim1d, against aeon's MiniRocket: on many rows, on long ones and on few."""

from collections.abc import Iterator
from functools import partial

from harness import Bench, Row, field, peak, seconds


def measure(bench: Bench) -> Iterator[Row]:
    for name in ["ucr/SwedishLeaf", "ucr/OSULeaf", "ucr/ECG200"]:
        path = bench.data / name
        ours, theirs = bench.in_turn(
            partial(bench.arbora, "cv", path, "--model", "flim1d"),
            partial(bench.peer, "minirocket_cv.py", *sorted(path.glob("*.tsv"))),
        )
        quality = f"{ours[0].result['results'][0]['accuracy']['mean']:.3f} ({theirs[0].result['accuracy']:.3f})"
        peers = {"MiniRocket": field(theirs, "seconds")}
        yield Row(f"`cv {name} --model flim1d`", seconds(ours), peers, peak(ours), quality)
