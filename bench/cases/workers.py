"""Two workers of one core against one, with the coordinator and the client on the same cores. No peer runs here."""

from collections.abc import Iterator
from functools import partial

from cluster import Cluster
from harness import Bench, Row, peak, seconds


def measure(bench: Bench) -> Iterator[Row]:
    with Cluster(bench) as one, Cluster(bench) as two:
        for count, cluster in enumerate([one, two], 1):
            cluster.start_coordinators()
            cluster.start_workers(count)
        for model in ("convnet", "flim1d"):
            job = ["cv", bench.data / "ucr/SwedishLeaf", "--model", model]
            alone, together = bench.in_turn(partial(one.arbora, *job), partial(two.arbora, *job))
            work = f"`cv SwedishLeaf --model {model}` on two workers"
            yield Row(work, seconds(together), {"one worker": seconds(alone)}, peak(together))
