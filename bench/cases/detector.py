"""Training the default detector on one site, and its F1 on the two others. No peer runs here."""

from collections.abc import Iterator
from statistics import median

from harness import Bench, peak, seconds


def measure(bench: Bench) -> Iterator[str]:
    tonga, model = bench.data / "tonga", bench.scratch / "detector"
    train = ("train", tonga / "site1.tif", "--labels", tonga / "site1.geojson", "--out", model)
    (runs,) = bench.in_turn(lambda: bench.arbora(*train))

    def f1(site: str) -> str:
        truth = ("--truth", tonga / f"{site}.geojson", "--out", bench.scratch / "trees.csv")
        return f"{bench.arbora('map', model, tonga / f'{site}.tif', *truth).result['f1']:.3f}"

    work, quality = f"`train` a detector on {runs[0].result['labels']} palms", f"F1 {f1('site2')} and {f1('site3')}"
    yield f"| {work} | {median(seconds(runs)):.3g} s | | | {peak(runs):.0f} MB | {quality} |"
