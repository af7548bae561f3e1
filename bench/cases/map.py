"""Mapping a site with the paper's FLIM+SVM and with a detector, against PyTorch and ONNX Runtime running FLIM+SVM."""

from collections.abc import Iterator
from functools import partial

from harness import Bench, Row, field, peak, seconds

ENGINES = {"PyTorch": "torch", "ONNX Runtime": "onnxruntime"}


def models(bench: Bench) -> dict[str, object]:
    """The detector has the default's shape, and so its speed, after a fraction of its training."""
    tonga, svm, detector = bench.data / "tonga", bench.scratch / "svm", bench.scratch / "detector"
    bench.arbora("train", tonga / "tiles/train", "--markers", tonga / "markers", "--resolution", 0.08, "--out", svm)
    brief = ("--set", "least_images_seen=3000", "--out", detector)
    bench.arbora("train", tonga / "site1.tif", "--labels", tonga / "site1.geojson", *brief)
    return {"FLIM+SVM": svm, "the detector": detector}


def measure(bench: Bench) -> Iterator[Row]:
    tonga, trained = bench.data / "tonga", models(bench)
    site, out = tonga / "site2.tif", bench.scratch / "trees.geojson"
    tiles = [tonga / name for name in ("markers", "tiles/train", "tiles/test")]
    runs = bench.in_turn(
        *(partial(bench.arbora, "map", model, site, "--out", out) for model in trained.values()),
        *(partial(bench.peer, "flim.py", *tiles, "--map", site, "--out", out, "--engine", e) for e in ENGINES.values()),
    )
    peers = {name: field(own, "map_seconds") for name, own in zip(ENGINES, runs[len(trained) :])}
    for name, own in zip(trained, runs):
        megapixels = own[0].result["megapixels"]
        yield Row(f"`map` {megapixels:.1f} megapixels with {name}", seconds(own), peers, peak(own))
