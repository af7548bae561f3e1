"""A round of k-means, against scikit-learn and faiss, and its centroids against scikit-learn's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Bench, Row, field, peak
from sklearn.cluster import KMeans

ROWS, COLUMNS, CLUSTERS, ROUNDS = 1_000_000, 147, 30, 25


def measure(bench: Bench) -> Iterator[Row]:
    points = np.random.default_rng(0).standard_normal((ROWS, COLUMNS), np.float32)
    np.save(bench.scratch / "x.npy", points)
    np.save(bench.scratch / "c.npy", points[:CLUSTERS])
    kmeans = partial(bench.arbora, "kmeans", bench.scratch / "x.npy", "--init", bench.scratch / "c.npy", "--rounds")
    ours, theirs = bench.in_turn(partial(kmeans, ROUNDS), partial(bench.peer, "kmeans.py", ROWS, COLUMNS, CLUSTERS))

    # Rounding sends a few borderline points the other way, and in data without clusters each round adds to that.
    # So the gap between scikit-learn's own single and double precision stands beside ours.
    def gaps(rounds: int) -> str:
        fit = lambda x: KMeans(CLUSTERS, init=x[:CLUSTERS], n_init=1, max_iter=rounds, tol=0).fit(x).cluster_centers_
        single, double, found = fit(points), fit(points.astype(float)), kmeans(rounds).result["centroids"]
        return f"{np.abs(single - found).max():.0e} ({np.abs(single - double).max():.0e}) after {rounds}"

    peers = {name: field(theirs, name) for name in theirs[0].result}
    work = f"a `kmeans` round, {ROWS:,} × {COLUMNS}, {CLUSTERS} centres"
    yield Row(work, field(ours, "seconds_per_round"), peers, peak(ours), f"centroid gap {gaps(1)}, {gaps(ROUNDS)}")
