"""Running and timing whole processes, and the rows that compare them."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

PEERS, METER = Path(__file__).parent / "peers", Path(__file__).parent / "meter.py"
HEADER = ["work", "Arbora", "fastest peer", "ratio", "peak memory", "quality"]


@dataclass
class Run:
    """One process: the JSON object that it printed, its wall time and its peak memory."""

    result: dict[str, Any]
    seconds: float
    megabytes: float


@dataclass
class Row:
    """Seconds for the same work, once for each run."""

    work: str
    ours: Iterable[float]
    peers: Mapping[str, Iterable[float]]
    megabytes: float
    quality: str = ""

    def __str__(self) -> str:
        ours = median(self.ours)
        theirs, name = min((median(seconds), name) for name, seconds in self.peers.items())
        cells = [f"{ours:.3g} s", f"{name} {theirs:.3g} s", f"{theirs / ours:.2f}×", f"{self.megabytes:.0f} MB"]
        return f"| {' | '.join([self.work, *cells, self.quality])} |"


@dataclass
class Bench:
    binary: Path
    data: Path
    scratch: Path
    runs: int
    only: str = ""

    def wants(self, work: str) -> bool:
        return re.search(self.only, work) is not None

    def arbora(self, *arguments: object) -> Run:
        return self.process(self.binary, *arguments, "--json")

    def peer(self, script: str, *arguments: object) -> Run:
        return self.process(sys.executable, PEERS / script, *arguments)

    def in_turn(self, *sides: Callable[[], Run]) -> list[list[Run]]:
        """Each side's runs. Taking turns spreads the machine's moods over all sides."""
        turns = [[side() for side in sides] for _ in range(self.runs)]
        return [list(runs) for runs in zip(*turns)]

    def process(self, *command: object) -> Run:
        # A child of this process would inherit its peak memory, so a small interpreter stands between them.
        usage = self.scratch / "usage"
        ended = subprocess.run(
            [sys.executable, "-IS", METER, usage, *map(str, command)], capture_output=True, text=True
        )
        if ended.returncode != 0:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{ended.stderr}")
        return Run(json.loads(ended.stdout.splitlines()[-1]), *json.loads(usage.read_text()))


def heading(columns: list[str]) -> str:
    return f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}"


def seconds(runs: list[Run]) -> list[float]:
    return [run.seconds for run in runs]


def field(runs: list[Run], name: str) -> list[float]:
    return [run.result[name] for run in runs]


def peak(runs: list[Run]) -> float:
    return max(run.megabytes for run in runs)
