"""An epoch of VGG-16 on one batch of tiles, against the same network on PyTorch."""

import shutil
from collections.abc import Iterator

from cases.flim_training import epoch
from harness import Bench, Row

TILES_OF_A_CLASS = 32


def measure(bench: Bench) -> Iterator[Row]:
    for folder in (bench.data / "tonga/tiles/train").iterdir():
        (few := bench.scratch / "tiles" / folder.name).mkdir(parents=True)
        for tile in sorted(folder.iterdir())[:TILES_OF_A_CLASS]:
            shutil.copy(tile, few)
    yield epoch(bench, "VGG-16", "vgg", bench.scratch / "tiles", 2)
