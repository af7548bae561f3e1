"""Mapping very large rasters. ARBORA_BENCH_GIGAPIXELS sets the mosaic's size. No peer runs here."""

import math
import os
from collections.abc import Iterator
from functools import partial
from statistics import median

from cases.map import models
from harness import Bench, peak, seconds
from repeating import imaged_tiles, write_striped, write_tiled

PIXEL_METRES = 0.08


def measure(bench: Bench) -> Iterator[str]:
    sites = [bench.data / f"tonga/site{number}.tif" for number in (1, 2, 3)]
    tiles, mosaic, strips = imaged_tiles(sites), bench.scratch / "mosaic.tif", bench.scratch / "strips.tif"
    write_tiled(mosaic, tiles, math.isqrt(int(float(os.environ.get("ARBORA_BENCH_GIGAPIXELS", 1)) * 1e9)))
    write_striped(strips, tiles, 50_000, 4096)
    rasters = {"a site": sites[1], "a tiled mosaic": mosaic, "strips 50,000 wide": strips}
    mapping = partial(bench.arbora, "map", models(bench)["the detector"], "--out", bench.scratch / "trees.gpkg")
    rates: list[float] = []
    for name, runs in zip(rasters, bench.in_turn(*(partial(mapping, raster) for raster in rasters.values()))):
        result, taken = runs[0].result, median(seconds(runs))
        rates.append(result["imaged_km2"] / PIXEL_METRES**2 / taken)
        work = f"`map` {result['megapixels']:,.0f} megapixels, {name}"
        quality = f"{rates[-1]:.0f} imaged megapixels a second, {rates[-1] / rates[0]:.0%} of the site's rate"
        yield f"| {work} | {taken:.3g} s | | | {peak(runs):.0f} MB | {quality} |"
