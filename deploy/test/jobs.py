"""Jobs on the cluster, held half done for as long as it takes to disturb them."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from tools import PATIENCE_SECONDS, run, say, wait_until

NODE_PORT = 30707
REMOTE = ["--access=client.toml", f"--address=10.88.0.1:{NODE_PORT}"]
BURST_SECONDS = 0.05


def arbora(*arguments: str) -> Any:
    return json.loads(run("arbora", *arguments, "--json"))


def status() -> Any:
    return arbora("status", *REMOTE)


def tasks_done() -> int:
    return sum(worker["tasks_done"] for worker in status()["workers"])


def worker_processes() -> dict[int, str]:
    """Each one's /proc status. This cluster's processes are the only ones in sight."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes().startswith(b"/usr/local/bin/arbora\0worker\0"):
                found[int(process.name)] = (process / "status").read_text()
    return found


def signal_workers(number: signal.Signals) -> None:
    for process in worker_processes():
        with suppress(ProcessLookupError):
            os.kill(process, number)


def thaw_workers() -> None:
    signal_workers(signal.SIGCONT)


def are_workers_told_to_stop() -> bool:
    """Of frozen workers, whose SIGTERM stays pending."""
    masks = re.findall(r"ShdPnd:\s*(\w+)", "".join(worker_processes().values()))
    return all(int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks)


class Job:
    """A command that waits for its job. The workers run in bursts until `tasks` are done, and are left frozen."""

    def __init__(self, tasks: int, *command: str) -> None:
        goal = tasks_done() + tasks
        signal_workers(signal.SIGSTOP)
        self.client = subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

        def has_advanced() -> bool:
            thaw_workers()
            time.sleep(BURST_SECONDS)
            signal_workers(signal.SIGSTOP)
            return self.client.poll() is not None or tasks_done() >= goal

        wait_until("the job is under way", has_advanced)
        self.assert_running("its first tasks")

    def assert_running(self, fault: str) -> None:
        assert self.client.poll() is None, f"the job did not outlast {fault}: {self.client.communicate()[1]}"
        say(f"  still running after {fault}")

    def result(self) -> Any:
        thaw_workers()
        output, errors = self.client.communicate(timeout=PATIENCE_SECONDS)
        assert self.client.returncode == 0, errors
        return json.loads(output)
