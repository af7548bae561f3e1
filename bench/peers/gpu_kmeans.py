"""Seconds per Lloyd round on a GPU, without start-up, loading and compilation. Prints one JSON object."""

import argparse
import json
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from tf32 import set_precision

ROUNDS = 10
# With more centroids than this, sums are scattered. With fewer, a product with the one-hot matrix is faster.
MAX_ONE_HOT_CLUSTERS = 128
# The scores of a chunk of rows are at most this many values.
MAX_SCORES = 1 << 30

Step = Callable[[Any, Any], Any]


def create_jax_step() -> Step:
    import jax

    def run_round(points: Any, centroids: Any) -> Any:
        count, sums, sizes = len(centroids), 0, 0
        for first in range(0, len(points), MAX_SCORES // count):
            chunk = points[first : first + MAX_SCORES // count]
            nearest = ((centroids * centroids).sum(1) / 2 - chunk @ centroids.T).argmin(1)
            if count > MAX_ONE_HOT_CLUSTERS:
                sums += jax.ops.segment_sum(chunk, nearest, count)
                sizes += jax.numpy.bincount(nearest, length=count)
            else:
                members = jax.nn.one_hot(nearest, count)
                sums, sizes = sums + members.T @ chunk, sizes + members.sum(0)
        return sums / jax.numpy.maximum(sizes, 1)[:, None]

    return jax.jit(run_round)


def create_torch_step() -> Step:
    import torch

    def run_round(points: Any, centroids: Any) -> Any:
        count, sums, sizes = len(centroids), torch.zeros_like(centroids), torch.zeros_like(centroids[:, 0])
        for chunk in points.split(MAX_SCORES // count):
            nearest = torch.addmm((centroids * centroids).sum(1) / 2, chunk, centroids.T, alpha=-1).argmin(1)
            if count > MAX_ONE_HOT_CLUSTERS:
                sums.index_add_(0, nearest, chunk)
            else:
                sums += (nearest[:, None] == torch.arange(count, device=points.device)).float().T @ chunk
            sizes += torch.bincount(nearest, minlength=count)
        return sums / sizes.clip(min=1)[:, None]

    return run_round


def create_flash_step() -> Step:
    from flash_kmeans import batch_kmeans_Euclid

    return lambda points, centroids: batch_kmeans_Euclid(
        points[None], len(centroids), max_iters=1, init_centroids=centroids[None]
    )[1][0]


def main() -> None:
    steps = {"jax": create_jax_step, "torch": create_torch_step, "flash": create_flash_step}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2, help="the points and the initial centroids, as .npy")
    parser.add_argument("--engine", choices=list(steps), required=True)
    parser.add_argument("--device", default="cuda", help="PyTorch's; JAX takes the best that it finds")
    parser.add_argument("--tf32", action="store_true")
    args = parser.parse_args()

    set_precision("jax" if args.engine == "jax" else "torch", args.tf32)
    arrays = [np.load(file) for file in args.files]
    if args.engine == "jax":
        import jax

        points, centroids = jax.device_put(arrays)
    else:
        import torch

        points, centroids = (torch.from_numpy(array).to(args.device) for array in arrays)
    run_round = steps[args.engine]()
    # Reading a value back waits for the device.
    float(run_round(points, centroids).sum())
    start = time.perf_counter()
    for _ in range(ROUNDS):
        centroids = run_round(points, centroids)
    float(centroids.sum())
    print(json.dumps({"seconds": (time.perf_counter() - start) / ROUNDS}))


if __name__ == "__main__":
    main()
