"""The coordinator under stand-in workers, over mutual TLS. No peer runs here, and the memory is the coordinator's."""

import resource
from collections.abc import Iterator
from statistics import median

from harness import Bench, field, peak


def measure(bench: Bench) -> Iterator[str]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    def load(*arguments: object) -> tuple[float, float]:
        (runs,) = bench.in_turn(lambda: bench.process(bench.binary.parent / "examples" / "load", *arguments))
        return median(field(runs, "seconds")), peak(runs)

    def row(work: str, seconds: float, megabytes: float, quality: str) -> str:
        return f"| {work} | {seconds:.3g} s | | | {megabytes:.0f} MB | {quality} |"

    seconds, megabytes = load(200_000, 4, 8, 0)
    yield row("200,000 empty tasks, 4 workers of 8 slots", seconds, megabytes, f"{200_000 / seconds:,.0f} a second")
    seconds, megabytes = load(10_000, 1000, 1, 1000)
    yield row("10,000 tasks of 1 s, 1,000 workers", seconds, megabytes, f"{10 / seconds:.1%} busy")
    seconds, megabytes = load(1_000_000, 4, 8, 0, "stored")
    yield row("1,000,000 stored tasks of 128 bytes", seconds, megabytes, f"{1_000_000 / seconds:,.0f} a second")
