"""FLIM's filters from the paper's description, in NumPy and double precision.

    flim_filters.py KERNEL,POOL,STRIDE...    one argument for each layer

In the current folder, markers/STEM.txt marks markers/STEM.npy, which has a row of RGB values for each row of pixels.
start-LAYER-LABEL.npy holds the centroids that k-means starts from. Prints each layer's filters as JSON.
"""

import json
import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MARGIN = 32
SRGB_TO_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])


def lab(rgb: np.ndarray) -> np.ndarray:
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = linear @ SRGB_TO_XYZ.T / SRGB_TO_XYZ.sum(1)
    x, y, z = np.moveaxis(np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz / (3 * (6 / 29) ** 2) + 4 / 29), -1, 0)
    return np.stack([(116 * y - 16) / 100, (500 * (x - y) + 128) / 255, (200 * (y - z) + 128) / 255], -1)


def windows(image: np.ndarray, size: int, dilation: int) -> np.ndarray:
    """[y, x, size, size, bands], centred on each pixel. What lies past the margin is never used."""
    reach = size // 2 * dilation
    padded = np.pad(image, [(reach, reach), (reach, reach), (0, 0)], constant_values=np.nan)
    return sliding_window_view(padded, (2 * reach + 1, 2 * reach + 1, image.shape[2]))[:, :, 0, ::dilation, ::dilation]


def lloyd(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    while True:
        nearest = ((points[:, None] - centroids) ** 2).sum(-1).argmin(1)
        before, centroids = centroids, np.stack([points[nearest == at].mean(0) for at in range(len(centroids))])
        if ((centroids - before) ** 2).sum() <= 1e-4:
            return centroids


def main() -> None:
    paths = sorted(Path("markers").glob("*.txt"))
    marks = [np.loadtxt(path, int, skiprows=1) for path in paths]
    labels = np.concatenate(marks)[:, 3]
    rgb = [np.load(path.with_suffix(".npy")).astype(float) for path in paths]
    maps = [np.pad(lab(rows.reshape(len(rows), -1, 3)), [(MARGIN, MARGIN)] * 2 + [(0, 0)], "edge") for rows in rgb]
    dilation, layers = 1, []
    for number, layer in enumerate(sys.argv[1:], 1):
        kernel, pool, stride = map(int, layer.split(","))
        views = [windows(image, kernel, dilation) for image in maps]
        patches = np.concatenate([view[own[:, 1] + MARGIN, own[:, 0] + MARGIN] for view, own in zip(views, marks)])
        mean, deviation = patches.mean((0, 1, 2)), patches.std((0, 1, 2)) + 1e-3
        points = ((patches - mean) / deviation).reshape(len(patches), -1)
        clusters = [
            lloyd(points[labels == label], np.load(f"start-{number}-{label}.npy")) for label in np.unique(labels)
        ]
        centroids = np.concatenate(clusters)
        filters = (centroids / np.linalg.norm(centroids, axis=1, keepdims=True)).reshape(-1, *patches.shape[1:])
        layers.append((filters / deviation).ravel().tolist())

        responses = [np.tensordot((view - mean) / deviation, filters, ((2, 3, 4), (1, 2, 3))) for view in views]
        maps = [windows(np.maximum(image, 0), pool, dilation).max((2, 3)) for image in responses]
        dilation *= stride
    print(json.dumps(layers))


if __name__ == "__main__":
    main()
