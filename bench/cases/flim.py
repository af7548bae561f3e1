"""Training FLIM+SVM and classifying tiles, against PyTorch and ONNX Runtime with scikit-learn."""

from collections.abc import Iterator
from functools import partial

from harness import Bench, Row, field, peak, seconds

ENGINES = {"PyTorch": "torch", "ONNX Runtime": "onnxruntime"}


def measure(bench: Bench) -> Iterator[Row]:
    markers, train, test = (bench.data / "tonga" / name for name in ("markers", "tiles/train", "tiles/test"))
    model = bench.scratch / "model.safetensors"
    trained, predicted, *others = bench.in_turn(
        partial(bench.arbora, "train", train, "--markers", markers, "--out", model),
        partial(bench.arbora, "predict", model, test),
        *(partial(bench.peer, "flim.py", markers, train, test, "--engine", engine) for engine in ENGINES.values()),
    )
    peers = dict(zip(ENGINES, others))
    training = {name: field(runs, "train_seconds") for name, runs in peers.items()}
    yield Row(f"`train` FLIM+SVM on {trained[0].result['rows']} tiles", seconds(trained), training, peak(trained))

    tiles = len(predicted[0].result["predictions"])
    classifying = {name: [tiles / rate for rate in field(runs, "tiles_per_second")] for name, runs in peers.items()}
    quality = f"macro-F1 {predicted[0].result['macro_f1']:.3f} ({others[0][0].result['macro_f1']:.3f})"
    yield Row(f"`predict` {tiles} tiles", seconds(predicted), classifying, peak(predicted), quality)
