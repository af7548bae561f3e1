"""An epoch of FLIM's MLP head and of FLIM-FT, against the same networks on PyTorch."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Bench, Row, field, peak


def epoch(bench: Bench, name: str, model: str, tiles: Path, epochs: int) -> Row:
    """Arbora's epoch is what `epochs` more of them add to a whole `train`."""
    markers = bench.data / "tonga/markers"
    train = ["train", tiles, "--markers", markers, "--model", model, "--head", "mlp", "--out", bench.scratch / "model"]
    short, long, theirs = bench.in_turn(
        partial(bench.arbora, *train, "--epochs", 1),
        partial(bench.arbora, *train, "--epochs", 1 + epochs),
        partial(bench.peer, "flim_training.py", model, markers, tiles, "--epochs", min(epochs, 5)),
    )
    ours = [(more.seconds - fewer.seconds) / epochs for fewer, more in zip(short, long)]
    work = f"an epoch of {name} on {long[0].result['rows']} tiles"
    return Row(work, ours, {"PyTorch": field(theirs, "seconds_per_epoch")}, peak(long))


def measure(bench: Bench) -> Iterator[Row]:
    tiles = bench.data / "tonga/tiles/train"
    yield epoch(bench, "FLIM+MLP", "flim", tiles, 20)
    yield epoch(bench, "FLIM-FT+MLP", "flim-ft", tiles, 4)
