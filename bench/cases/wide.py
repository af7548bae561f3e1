"""Every command on a tiny input, a usual one and ten times that, locally and through a coordinator. No peer runs here."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import median

import inputs
from cluster import Cluster
from harness import Bench, peak, seconds

HEADER = ["work", "sizes", "local, s", "growth", "on a cluster, s", "local peak, MB"]
Sized = Callable[..., Path]
THREE_LAYERS = "".join(
    f"[[flim.layers]]\nfilters = {filters}\nkernel = {kernel}\npool = 2\npool_stride = 2\n"
    for filters, kernel in [(20, 5), (36, 3), (50, 3)]
)


@dataclass
class Work:
    """Among the arguments, a function stands for the file that it makes for each size."""

    name: str
    unit: str
    tiny: int
    usual: int
    arguments: list[object]

    def command(self, size: int) -> list[object]:
        return [argument(size) if callable(argument) else argument for argument in self.arguments]


@dataclass
class Files:
    """Each input is made once, when it is first asked for."""

    bench: Bench

    def sized(self, write: Sized, ending: str, *shape: object, **options: object) -> Sized:
        def make(size: int) -> Path:
            name = "-".join(map(str, [write.__name__, size, *shape, *options.values()]))
            path = self.bench.scratch / f"{name}{ending}"
            return path if path.exists() else write(path, size, *shape, **options)

        return make

    def model(self, training: Work) -> Sized:
        @cache
        def train() -> Path:
            self.bench.arbora(*training.command(training.usual))
            return self.saved("model").rename(self.saved(f"model-{id(training)}"))

        return lambda _: train()

    def saved(self, name: str) -> Path:
        return self.bench.scratch / name

    def training(self, name: str, unit: str, tiny: int, usual: int, *arguments: object) -> Work:
        return Work(f"`train` {name}", unit, tiny, usual, ["train", *arguments, "--out", self.saved("model")])


def series_work(files: Files) -> Iterator[Work]:
    table, page = files.sized(inputs.write_series, ".csv", 150, 7), ["--out", files.saved("page.html")]
    for model, brief in [("convnet", ["--epochs", 5]), ("flim1d", [])]:
        chosen = ["--model", model, *brief]
        for length, classes, tiny, usual in [(15, 100, 200, 600), (150, 7, 21, 300), (3000, 2, 8, 40)]:
            cv = ["cv", files.sized(inputs.write_series, ".csv", length, classes), "--folds", 2, *chosen]
            yield Work(f"`cv` {model}, length {length:,}, {classes} classes", "rows", tiny, usual, cv)
        for head in ["softmax", "svm", "knn"] if model == "convnet" else ["ridge"]:
            yield (training := files.training(f"{model}+{head}", "rows", 21, 300, table, *chosen, "--head", head))
            yield Work(f"`predict` {model}+{head}", "rows", 7, 3000, ["predict", files.model(training), table])
        yield Work(f"`explain` {model}", "rows", 21, 300, ["explain", files.model(training), table, *page])
    saved = ["--report", files.saved("report.html"), "--predictions", files.saved("predictions")]
    yield Work("`cv --report --predictions`", "rows", 21, 300, ["cv", table, "--folds", 2, "--epochs", 1, *saved])
    for ending in (".csv", ".tsv", ".ts", ".arff", "_X.npy", ".npz"):
        read = ["inspect", files.sized(inputs.write_series, ending, 150, 7)]
        yield Work(f"`inspect` {ending.split('.')[1]}", "rows", 21, 3000, read)
    kmeans = ["kmeans", files.sized(inputs.write_points, ".npy", 37), "--clusters", 50, "--rounds", 20]
    yield Work("`kmeans`, 37 columns, 50 centres", "rows", 100, 50_000, kmeans)


def image_work(files: Files) -> Iterator[Work]:
    def tiles(bands: int, ending: str) -> Sized:
        return files.sized(inputs.write_tiles, "", 53, 47, bands, ending)

    def marked(folder: Sized) -> list[object]:
        return [folder, "--markers", lambda size: f"{folder(size)}-markers"]

    files.saved("deep.toml").write_text(THREE_LAYERS)
    brief, four_bands, rgb = ["--epochs", 1], tiles(4, "tif"), tiles(3, "png")
    models: dict[str, list[object]] = {
        "flim+svm": marked(four_bands),
        "three layers": [*marked(four_bands), "--model", files.saved("deep.toml")],
        "flim+mlp": [*marked(four_bands), "--head", "mlp", *brief],
        "flim+conv": [*marked(four_bands), "--head", "conv", *brief],
        "flim-ft": [*marked(four_bands), "--model", "flim-ft", *brief],
        "cl": [four_bands, "--model", "cl", *brief],
    }
    for name, chosen in models.items():
        yield Work(f"`cv` {name}", "tiles", 12, 150, ["cv", *chosen, "--folds", 2])
        yield (training := files.training(name, "tiles", 12, 150, *chosen))
        yield Work(f"`predict` {name}", "tiles", 3, 150, ["predict", files.model(training), four_bands])
    yield Work("`cv` vgg", "tiles", 6, 12, ["cv", rgb, "--folds", 2, "--model", "vgg", *brief])
    model = files.model(files.training("flim+svm", "tiles", 12, 150, *marked(rgb)))
    for ending in ("png", "jpg", "bmp", "webp"):
        yield Work(f"`predict` flim+svm, {ending}", "tiles", 3, 150, ["predict", model, tiles(3, ending)])
    yield Work("`explain` flim+svm", "tiles", 12, 150, ["explain", model, rgb, "--out", files.saved("page.html")])
    leaves = files.sized(inputs.write_leaves, "", 901, 677)
    yield Work("`contour`", "photos", 1, 20, ["contour", leaves, "--out", files.saved("outlines.tsv")])


def raster_work(files: Files) -> Iterator[Work]:
    def labelled(site: Sized) -> list[object]:
        return [site, "--labels", lambda size: site(size).with_suffix(".geojson"), "--set", "least_images_seen=1000"]

    planted = partial(files.sized, inputs.write_plantation, ".tif", 2999)
    sites = {
        "LZW strips of 4 bands": planted(4, compress="lzw"),
        "JPEG tiles": planted(3, compress="jpeg", tiled=True, photometric="YCBCR"),
    }
    for name, site in sites.items():
        yield Work(f"`inspect` {name}", "lines", 300, 800, ["inspect", site])
        yield (training := files.training(f"a detector, {name}", "lines", 300, 800, *labelled(site)))
        mapping = ["map", files.model(training), site, "--out", files.saved("trees.gpkg")]
        yield Work(f"`map` {name}", "lines", 300, 800, mapping)
    saved = ["--report", files.saved("map.html"), "--scores", files.saved("scores.tif")]
    yield Work("`map --report --scores`", "lines", 300, 800, [*mapping, *saved])


def measure(bench: Bench) -> Iterator[str]:
    files = Files(bench)
    with Cluster(bench) as cluster:
        cluster.start_coordinators()
        cluster.start_workers(1, len(os.sched_getaffinity(0)))
        for works in (series_work, image_work, raster_work):
            for work in filter(lambda work: bench.wants(work.name), works(files)):
                sizes = [work.tiny, work.usual, 10 * work.usual]
                commands = [work.command(size) for size in sizes]
                local = bench.in_turn(*(partial(bench.arbora, *command) for command in commands))
                jobs = [command for command in commands if command[0] != "inspect"]
                remote = bench.in_turn(*(partial(cluster.arbora, *job) for job in jobs))
                here, there = ([median(seconds(runs)) for runs in side] for side in (local, remote))
                cells = [
                    work.name,
                    f"{' / '.join(f'{size:,}' for size in sizes)} {work.unit}",
                    " / ".join(f"{taken:.2f}" for taken in here),
                    f"{here[2] / here[1]:.1f}×",
                    " / ".join(f"{taken:.2f}" for taken in there),
                    " / ".join(f"{peak(runs):.0f}" for runs in local),
                ]
                yield f"| {' | '.join(cells)} |"
