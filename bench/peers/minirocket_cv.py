"""Cross-validates aeon's MiniRocket on tables with the label first, with a process on each core.

Prints one JSON object. `seconds` leaves out start-up, imports and compilation.
"""

import argparse
import json
import multiprocessing
import os
import time

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]


def run_share(core: int, x: NDArray[np.float32], y: NDArray[np.intp], folds: list[Fold]) -> tuple[list[float], float]:
    os.sched_setaffinity(0, {core})
    from aeon.classification.convolution_based import MiniRocketClassifier

    def accuracy(train: NDArray[np.intp], test: NDArray[np.intp]) -> float:
        return float(MiniRocketClassifier(random_state=0).fit(x[train], y[train]).score(x[test], y[test]))

    accuracy(*folds[0])
    began = time.perf_counter()
    return [accuracy(*fold) for fold in folds], time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--folds", type=int, default=10)
    args = parser.parse_args()

    table = np.vstack([np.loadtxt(file) for file in args.files])
    x, y = table[:, None, 1:].astype(np.float32), table[:, 0].astype(np.intp)
    folds = list(StratifiedKFold(args.folds, shuffle=True, random_state=0).split(x, y))
    cores = sorted(os.sched_getaffinity(0))[: len(folds)]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with multiprocessing.get_context("spawn").Pool(len(cores)) as pool:
        work = [(core, x, y, folds[at :: len(cores)]) for at, core in enumerate(cores)]
        shares = pool.starmap(run_share, work, chunksize=1)
    accuracy = np.mean([accuracy for accuracies, _ in shares for accuracy in accuracies])
    print(json.dumps({"accuracy": float(accuracy), "seconds": max(seconds for _, seconds in shares)}))


if __name__ == "__main__":
    main()
