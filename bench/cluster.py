"""A cluster of real processes on this machine, for as long as a `with` block lasts."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from harness import Bench, Run

Process = subprocess.Popen[bytes]


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def seconds_until(is_so: Callable[[], object]) -> float:
    began = time.perf_counter()
    while not is_so():
        if time.perf_counter() - began > 60:
            raise TimeoutError("the cluster did not get there in a minute")
        time.sleep(0.02)
    return time.perf_counter() - began


class Cluster(ExitStack):
    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench, self.folder = bench, Path(self.enter_context(tempfile.TemporaryDirectory()))

    def serve(self, *command: object) -> Process:
        process = subprocess.Popen([*map(str, command)], cwd=self.folder, stderr=subprocess.DEVNULL)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def start_coordinators(self, count: int = 1, *options: str) -> dict[str, Process]:
        addresses = [free_address() for _ in range(count)]
        self.bench.arbora("access", "--address", ",".join(addresses), "--out", self.folder)
        command = [self.bench.binary, "coordinator", "--access=coordinator.toml", "--store=store", *options]
        return {address: self.serve(*command, "--listen", address) for address in addresses}

    def start_workers(self, count: int, cores_each: int = 1) -> list[Process]:
        """Each is held to cores of its own, as far as they go round."""
        cores, workers = sorted(os.sched_getaffinity(0)), []
        for number in range(count):
            own = ",".join(str(cores[(number * cores_each + at) % len(cores)]) for at in range(cores_each))
            worker = [self.bench.binary, "worker", "--access=worker.toml", f"--slots={cores_each}"]
            workers.append(self.serve("taskset", "--cpu-list", own, *worker))
        seconds_until(lambda: len(self.arbora("status").result["workers"]) == count)
        return workers

    def arbora(self, *arguments: object) -> Run:
        return self.bench.arbora(*arguments, "--access", self.folder / "client.toml")
