"""Rasters of any size in small files: BigTIFFs whose strips or tiles point, over and over, at a few real ones."""

import itertools
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio

TILE, DISTINCT_ROWS = 512, 512
SHORT, LONG, DOUBLE, LONG8 = 3, 4, 12, 16
CODES = {SHORT: "H", LONG: "I", DOUBLE: "d", LONG8: "Q"}
Tags = dict[int, tuple[int, Sequence[float]]]
# 8 cm pixels in UTM zone 1 south.
PLACE: Tags = {
    33550: (DOUBLE, [0.08, 0.08, 0]),
    33922: (DOUBLE, [0, 0, 0, 670_000, 7_670_000, 0]),
    34735: (SHORT, [1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32701]),
}


def imaged_tiles(sites: Sequence[Path]) -> list[Any]:
    """The sites' whole tiles that have no masked pixel, as height, width and RGB."""
    tiles = []
    for site in sites:
        with rasterio.open(site) as raster:
            pixels, mask = raster.read().transpose(1, 2, 0), raster.dataset_mask()
        for y, x in itertools.product(*(range(0, side - TILE + 1, TILE) for side in mask.shape)):
            if mask[y : y + TILE, x : x + TILE].all():
                tiles.append(np.ascontiguousarray(pixels[y : y + TILE, x : x + TILE]))
    return tiles


def write_tiled(path: Path, tiles: Sequence[Any], side: int) -> None:
    """A square of JPEG tiles with a mask, as the sites are."""
    streams = [cv2.imencode(".jpg", tile[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes() for tile in tiles]
    shape: Tags = {256: (LONG, [side]), 257: (LONG, [side]), 322: (SHORT, [TILE]), 323: (SHORT, [TILE])}
    colour: Tags = {258: (SHORT, [8] * 3), 259: (SHORT, [7]), 262: (SHORT, [6]), 277: (SHORT, [3])}
    mask: Tags = {254: (LONG, [4]), 258: (SHORT, [1]), 259: (SHORT, [8]), 262: (SHORT, [4]), 277: (SHORT, [1])}
    images = [(shape | colour | PLACE, streams), (shape | mask, [zlib.compress(b"\xff" * (TILE * TILE // 8))])]
    write(path, images, (-(-side // TILE)) ** 2, (324, 325))


def write_striped(path: Path, tiles: Sequence[Any], width: int, height: int) -> None:
    """Deflated strips of one row each, which is what GDAL writes for a raster this wide."""
    band = np.hstack(list(itertools.islice(itertools.cycle(tiles), width // TILE + 1)))[:DISTINCT_ROWS, :width]
    shape: Tags = {256: (LONG, [width]), 257: (LONG, [height]), 278: (SHORT, [1])}
    colour: Tags = {258: (SHORT, [8] * 3), 259: (SHORT, [8]), 262: (SHORT, [2]), 277: (SHORT, [3])}
    write(path, [(shape | colour | PLACE, [zlib.compress(row.tobytes(), 1) for row in band])], height, (273, 279))


def write(path: Path, images: Sequence[tuple[Tags, list[bytes]]], chunks: int, chunk_tags: tuple[int, int]) -> None:
    file, link = bytearray(b"II+\0\x08\0\0\0" + bytes(8)), 8

    def append(content: bytes) -> int:
        file.extend(bytes(len(file) % 2) + content)
        return len(file) - len(content)

    for tags, streams in images:
        for tag, values in zip(chunk_tags, ([append(stream) for stream in streams], map(len, streams))):
            tags[tag] = (LONG8, list(itertools.islice(itertools.cycle(values), chunks)))
        directory = struct.pack("<Q", len(tags))
        for tag, (kind, numbers) in sorted(tags.items()):
            packed = struct.pack(f"<{len(numbers)}{CODES[kind]}", *numbers)
            held = packed.ljust(8, b"\0") if len(packed) <= 8 else struct.pack("<Q", append(packed))
            directory += struct.pack("<HHQ", tag, kind, len(numbers)) + held
        start = append(directory + bytes(8))
        file[link : link + 8], link = struct.pack("<Q", start), len(file) - 8
    path.write_bytes(file)
