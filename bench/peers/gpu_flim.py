"""Applies a model shaped like FLIM+SVM in PyTorch: to a directory of 90-pixel PPM tiles, or to every window of a TIFF.

Prints one JSON object. The weights are random, since only the time matters. `seconds` includes reading the files, on
every core, but not start-up or the choice of convolution algorithms.
"""

import argparse
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from tf32 import set_precision
from torch import Tensor

TILE, KERNEL, FILTERS, CELLS, STRIDE, BATCH = 90, 7, 60, 21, 4, 500
# The side of a block of a raster, and the least distance between two peaks in cells.
BLOCK, PEAK_RADIUS = 2048, 9


class Model:
    def __init__(self, device: str) -> None:
        self.device = device
        self.filters = torch.randn(FILTERS, 3, KERNEL, KERNEL, device=device)
        self.weights = torch.randn(FILTERS, CELLS, CELLS, device=device)
        self.to_xyz, self.to_lab = torch.rand(2, 3, 3, device=device)

    def compute_features(self, pixels: Tensor) -> Tensor:
        rgb = pixels.to(self.device) / 255
        xyz = torch.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92) @ self.to_xyz
        lab = torch.where(xyz > 0.008856, xyz ** (1 / 3), 7.787 * xyz + 4 / 29) @ self.to_lab
        return F.max_pool2d(F.conv2d(lab.permute(0, 3, 1, 2), self.filters), 3, STRIDE).relu()

    def classify_tiles(self, tiles: Tensor) -> Tensor:
        return self.compute_features(tiles).flatten(1) @ self.weights.flatten()

    def score_windows(self, block: Tensor) -> Tensor:
        """One product gives each cell's term at each offset, and a strided view lines the terms up."""
        features = self.compute_features(block[None])[0]
        _, height, width = features.shape
        terms = self.weights.flatten(1).T @ features.flatten(1)
        shape = CELLS, CELLS, height - CELLS + 1, width - CELLS + 1
        return terms.as_strided(shape, (CELLS * height * width + width, height * width + 1, width, 1)).sum((0, 1))


def read_tiles(paths: list[Path]) -> Tensor:
    pixels = bytearray().join(path.read_bytes()[-TILE * TILE * 3 :] for path in paths)
    return torch.from_numpy(np.frombuffer(pixels, np.uint8).reshape(-1, TILE, TILE, 3))


def time_tiles(model: Model, directory: Path) -> float:
    model.classify_tiles(torch.zeros(BATCH, TILE, TILE, 3, dtype=torch.uint8)).cpu()
    start = time.perf_counter()
    paths = sorted(directory.iterdir())
    with ThreadPoolExecutor() as pool:
        batches = pool.map(read_tiles, (paths[first : first + BATCH] for first in range(0, len(paths), BATCH)))
        torch.cat([model.classify_tiles(tiles) for tiles in batches]).cpu()
    return time.perf_counter() - start


def time_raster(model: Model, path: Path) -> float:
    import tifffile

    side = BLOCK + TILE - STRIDE
    model.score_windows(torch.zeros(side, side, 3, dtype=torch.uint8)).cpu()
    start = time.perf_counter()
    pixels = torch.from_numpy(tifffile.imread(path, maxworkers=os.cpu_count())).to(model.device)
    height, width, _ = pixels.shape
    # Every block has one shape, so that the convolution's algorithm is chosen once.
    pixels = F.pad(pixels, (0, 0, 0, -width % BLOCK + side - BLOCK, 0, -height % BLOCK + side - BLOCK))
    scores = torch.empty(pixels.shape[0] // STRIDE, pixels.shape[1] // STRIDE, device=model.device)
    for y, x in product(range(0, height, BLOCK), range(0, width, BLOCK)):
        block = model.score_windows(pixels[y : y + side, x : x + side])
        scores[y // STRIDE :, x // STRIDE :][: len(block), : len(block)] = block
    scores = scores[None, : height // STRIDE, : width // STRIDE]
    (scores == F.max_pool2d(scores, 2 * PEAK_RADIUS + 1, 1, PEAK_RADIUS)).nonzero().cpu()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--tf32", action="store_true")
    args = parser.parse_args()
    set_precision("torch", args.tf32)
    torch.backends.cudnn.benchmark = True
    measure = time_tiles if args.path.is_dir() else time_raster
    print(json.dumps({"seconds": measure(Model(args.device), args.path)}))


if __name__ == "__main__":
    main()
