"""The inputs of the timed jobs."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TILE = 90


def write_series(directory: Path, source: Path | None) -> tuple[Path, Path, Path]:
    """Returns the series and labels as arrays, and both as a table. Without a `source`, they have SwedishLeaf's shape."""
    if source:
        table = np.vstack([np.loadtxt(file) for file in sorted(source.glob("*.tsv"))])
        series, labels = table[:, 1:], np.unique(table[:, 0], return_inverse=True)[1]
    else:
        rng, labels = np.random.default_rng(0), np.arange(1125) % 15
        series = rng.standard_normal((15, 128)).cumsum(1)[labels] + rng.standard_normal((len(labels), 128)).cumsum(1)
    paths = directory / "series_X.npy", directory / "series_y.npy", directory / "table.txt"
    np.save(paths[0], series.astype("f"))
    np.save(paths[1], labels)
    np.savetxt(paths[2], np.column_stack([labels, series]))
    return paths


def write_points(path: Path, row_count: int) -> None:
    points = np.empty((row_count, 147), np.float32)
    with ThreadPoolExecutor() as pool:
        fill = lambda seed, part: np.random.default_rng(seed).standard_normal(dtype=np.float32, out=part)
        list(pool.map(fill, range(32), np.array_split(points, 32)))
    np.save(path, points)


def draw_tiles(count: int) -> NDArray[np.uint8]:
    """Noisy ground. Every second tile has a green crown in its middle."""
    rng = np.random.default_rng(0)
    tiles = rng.integers(0, 24, (count, TILE, TILE, 3), np.uint8) + np.array([120, 100, 70], np.uint8)
    is_crown = np.hypot(*np.mgrid[:TILE, :TILE] - TILE / 2) < TILE / 3
    tiles[1::2, is_crown] -= np.array([80, 0, 30], np.uint8)
    return tiles


def write_training_tiles(directory: Path, markers: Path) -> list[Path]:
    """Writes a hundred labelled tiles, and markers on one of them."""
    directory.mkdir()
    markers.mkdir()
    paths = [directory / f"{1 + index % 2}_{index}.ppm" for index in range(100)]
    for path, pixels in zip(paths, draw_tiles(len(paths))):
        path.write_bytes(f"P6 {TILE} {TILE} 255\n".encode() + pixels.tobytes())
    marks = [f"{x} {y} -1 {label}" for x in range(TILE) for y, label in [(5, 1), (TILE // 2, 2)]]
    (markers / f"{paths[1].stem}.txt").write_text("\n".join([f"{len(marks)} {TILE} {TILE}", *marks]))
    return paths


def link_tiles(directory: Path, sources: list[Path], count: int) -> None:
    directory.mkdir()
    for index in range(count):
        os.link(sources[index % len(sources)], directory / f"tile{index}.ppm")


def write_mosaic(path: Path, tiles_per_side: int) -> None:
    """A tiled, deflated TIFF of tiles in random order."""
    import tifffile

    tiles = draw_tiles(100)
    order = np.random.default_rng(1).integers(len(tiles), size=(tiles_per_side, tiles_per_side))
    pixels = tiles[order].swapaxes(1, 2).reshape(tiles_per_side * TILE, -1, 3)
    options = {"compression": "zlib", "compressionargs": {"level": 1}, "maxworkers": os.cpu_count()}
    tifffile.imwrite(path, pixels, tile=(512, 512), **options)
