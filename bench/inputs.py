"""Synthetic inputs of any size and shape, so that there is always one that nothing was tuned on."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from rasterio.warp import transform

Array = Any
PIXEL_METRES, CROWN_PIXELS, UTM_1_SOUTH = 0.08, 75, "EPSG:32701"


def series(rows: int, length: int, classes: int) -> tuple[Array, Array]:
    """Each class is a random walk, under walks of a row's own and noise."""
    rng, labels = np.random.default_rng(0), np.arange(rows) % classes
    walks = lambda count: rng.standard_normal((count, length)).cumsum(1) / length**0.5
    return (walks(classes)[labels] + 0.5 * walks(rows) + 0.1 * rng.standard_normal((rows, length))).astype("f"), labels


def write_series(path: Path, rows: int, length: int, classes: int) -> Path:
    """In the format that the path's ending names."""
    values, labels = series(rows, length, classes)
    names, cells = [str(label) for label in range(classes)], ["%.5f"] * length
    first, last = np.column_stack([labels, values]), np.column_stack([values, labels])
    match path.suffix:
        case ".csv" | ".tsv":
            np.savetxt(path, first, ["%d", *cells], "," if path.suffix == ".csv" else "\t")
        case ".ts":
            header = f"@problemName walks\n@univariate true\n@classLabel true {' '.join(names)}\n@data"
            np.savetxt(path, last, ",".join(cells) + ":%d", header=header, comments="")
        case ".arff":
            columns = "".join(f"@attribute t{at} numeric\n" for at in range(length))
            header = f"@relation walks\n{columns}@attribute target {{{','.join(names)}}}\n@data"
            np.savetxt(path, last, [*cells, "%d"], ",", header=header, comments="")
        case ".npy":
            np.save(path, values)
            np.save(path.with_name(path.name.replace("_X", "_y")), labels)
        case ".npz":
            np.savez_compressed(path, X=values, y=labels)
    return path


def write_points(path: Path, rows: int, columns: int) -> Path:
    np.save(path, series(rows, columns, 12)[0])
    return path


def ground(rng: np.random.Generator, height: int, width: int, bands: int) -> Array:
    coarse = rng.uniform(70, 130, (height // 8 + 2, width // 8 + 2, bands)).astype("f")
    return (cv2.resize(coarse, (width, height)) + rng.integers(0, 24, (height, width, bands), "u1")).astype("u1")


def draw_crown(rng: np.random.Generator, pixels: Array, x: int, y: int, radius: int, fronds: int) -> None:
    for angle in rng.uniform(0, 6.3) + np.arange(fronds) * 6.283 / fronds:
        tip = (int(x + radius * np.cos(angle)), int(y + radius * np.sin(angle)))
        cv2.line(pixels, (x, y), tip, (60, int(rng.integers(170, 230)), 70, 220), 1 + radius // 12)


def write_raster(path: Path, pixels: Array, **options: object) -> None:
    height, width, bands = pixels.shape
    place = rasterio.Affine(PIXEL_METRES, 0, 670_000, 0, -PIXEL_METRES, 7_670_000)
    # Left to itself, GDAL would take a fourth band for alpha.
    options = {"photometric": "RGB", "alpha": "UNSPECIFIED"} | options
    with rasterio.open(path, "w", "GTiff", width, height, bands, UTM_1_SOUTH, place, "uint8", **options) as file:
        file.write(pixels.transpose(2, 0, 1))


def write_tiles(folder: Path, count: int, height: int, width: int, bands: int, ending: str) -> Path:
    """Class folders of crowns with 3, 6 and 9 fronds, and beside them `markers` on the first three."""
    rng, markers = np.random.default_rng(0), folder.with_name(f"{folder.name}-markers")
    markers.mkdir()
    for number in range(count):
        pixels, path = ground(rng, height, width, bands), folder / f"kind{number % 3}/{number}.{ending}"
        draw_crown(rng, pixels, width // 2, height // 2, min(height, width) // 3, 3 + number % 3 * 3)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_raster(path, pixels, compress="lzw") if ending == "tif" else cv2.imwrite(str(path), pixels)
        if number < 3:
            strokes = [
                (x, y, label) for label, top in [(1, 3), (2, height // 2)] for y in (top, top + 1) for x in range(width)
            ]
            lines = [f"{len(strokes)} {width} {height}", *(f"{x} {y} {label} {label}" for x, y, label in strokes)]
            (markers / f"{number}.txt").write_text("\n".join(lines))
    return folder


def write_leaves(folder: Path, count: int, height: int, width: int) -> Path:
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 400)
    for number in range(count):
        radius = 0.3 * min(height, width) * (1 + rng.uniform(0.1, 0.3) * np.cos((3 + number % 3) * angles))
        outline = np.column_stack([width / 2 + radius * np.cos(angles), height / 2 + radius * np.sin(angles)])
        path, paper = folder / f"kind{number % 3}/{number}.jpg", np.full((height, width, 3), 240, "u1")
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), cv2.fillPoly(paper, [outline.astype("i")], (40, 120, 50)))
    return folder


def write_plantation(path: Path, height: int, width: int, bands: int, **options: object) -> Path:
    """A raster of planted crowns, and beside it a `.geojson` of their places."""
    rng, spacing = np.random.default_rng(0), 3 * CROWN_PIXELS // 2
    pixels, grid = ground(rng, height, width, bands), np.mgrid[60 : width - 60 : spacing, 60 : height - 60 : spacing]
    places = grid.reshape(2, -1).T + rng.integers(-15, 16, (grid[0].size, 2))
    for x, y in places.tolist():
        draw_crown(rng, pixels, x, y, CROWN_PIXELS // 2, 9)
    write_raster(path, pixels, **options)
    metres = (places * [PIXEL_METRES, -PIXEL_METRES] + [670_000, 7_670_000]).T
    points = [{"type": "Point", "coordinates": place} for place in zip(*transform(UTM_1_SOUTH, "EPSG:4326", *metres))]
    features = [{"type": "Feature", "properties": {}, "geometry": point} for point in points]
    path.with_suffix(".geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path
