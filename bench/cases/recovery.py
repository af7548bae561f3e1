"""How long a cluster of real processes takes to get over a fault during `cv`. No peer runs here."""

import signal
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from cluster import Cluster, free_address, seconds_until
from harness import Bench


def trial(bench: Bench, cluster: Cluster) -> dict[str, float]:
    def client(*arguments: object) -> dict[str, Any]:
        return cluster.arbora(*arguments).result

    etcd, peer = f"http://{free_address()}", f"http://{free_address()}"
    cluster.serve(
        "etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}"
    )
    coordinators, workers = cluster.start_coordinators(2, f"--etcd={etcd}"), cluster.start_workers(2)

    def submit(epochs: int) -> str:
        return str(client("cv", bench.scratch / "noise.csv", "--repeats=1000", "--epochs", epochs, "--detach")["job"])

    def has_done_tasks() -> bool:
        return any(worker["tasks_done"] for worker in client("status")["workers"])

    def cancel(job: str) -> float:
        began = time.perf_counter()
        client("jobs", "cancel", job)
        seconds_until(lambda: client("status")["running_tasks"] == 0)
        return time.perf_counter() - began

    job = submit(1)
    seconds_until(has_done_tasks)
    coordinators[client("status")["leader"]].kill()
    seconds = {"from a leader's death to the next finished task": seconds_until(has_done_tasks)}
    cancel(job)

    job = submit(10_000)
    seconds_until(lambda: client("status")["running_tasks"] == 2)
    workers[0].send_signal(signal.SIGSTOP)
    seconds["from a worker's freezing until its task is free to move"] = seconds_until(
        lambda: client("status")["running_tasks"] == 1
    )
    return seconds | {"from `jobs cancel` to free slots": cancel(job)}


def measure(bench: Bench) -> Iterator[str]:
    table = np.column_stack([np.arange(100) % 2, np.random.default_rng(0).standard_normal((100, 64))])
    np.savetxt(bench.scratch / "noise.csv", table, "%g", ",")
    trials = []
    for _ in range(bench.runs):
        with Cluster(bench) as cluster:
            trials.append(trial(bench, cluster))
    for work in trials[0]:
        yield f"| {work} | {max(seconds[work] for seconds in trials):.2f} s | | | | the slowest of {bench.runs} |"
