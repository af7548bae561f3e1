"""The paper's networks that learn by backpropagation, on PyTorch, as a careful user would write them.

    flim_training.py flim|flim-ft|vgg MARKERS TRAIN

Prints one JSON object with the seconds of an epoch. Tiles and fixed features are in memory by then, the optimiser is
the fused one, and a first epoch has warmed everything up.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import torch
from flim import CELLS, CORES, FILTERS, learn_layer, load
from torch import nn

BATCH = 64
VGG16 = [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]


def perceptron(inputs: int, width: int) -> nn.Module:
    hidden = lambda inputs: [nn.Linear(inputs, width), nn.ReLU(inplace=True), nn.Dropout()]
    return nn.Sequential(nn.Flatten(), *hidden(inputs), *hidden(width), nn.Linear(width, 2))


def vgg_features() -> nn.Module:
    layers: list[nn.Module] = []
    bands = 3
    for filters, count in VGG16:
        for _ in range(count):
            layers += [nn.Conv2d(bands, filters, 3, padding=1), nn.ReLU(inplace=True)]
            bands = filters
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers)


def load_rgb(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB).astype("f") / 255


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["flim", "flim-ft", "vgg"])
    parser.add_argument("markers")
    parser.add_argument("train", type=Path)
    parser.add_argument("--epochs", type=int, default=3, help="how many are timed")
    args = parser.parse_args()
    torch.set_num_threads(CORES)
    torch.set_flush_denormal(True)

    paths = sorted(args.train.glob("*/*.jpg"))
    tiles = np.stack([(load_rgb if args.model == "vgg" else load)(path) for path in paths])
    inputs = torch.from_numpy(tiles).permute(0, 3, 1, 2)
    labels = torch.tensor([int(path.parent.name == "palm") for path in paths])
    if args.model == "vgg":
        net = nn.Sequential(vgg_features(), perceptron(512 * 2 * 2, 4096)).to(memory_format=torch.channels_last)
        optimiser = torch.optim.SGD(net.parameters(), 1e-3, 0.9, weight_decay=1e-3, nesterov=True, fused=True)
    else:
        layer = nn.Sequential(learn_layer(args.markers), nn.BatchNorm2d(FILTERS)).to(memory_format=torch.channels_last)
        net = perceptron(CELLS * CELLS * FILTERS, 512)
        if args.model == "flim":
            with torch.no_grad():
                inputs = layer(inputs).flatten(1).contiguous()
        else:
            net = nn.Sequential(layer, net)
        optimiser = torch.optim.Adam(net.parameters(), 1e-4, weight_decay=1e-3, fused=True)

    seconds = []
    for _ in range(1 + args.epochs):
        began = time.perf_counter()
        for rows in torch.randperm(len(labels)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(net(inputs[rows]), labels[rows]).backward()
            optimiser.step()
        seconds.append(time.perf_counter() - began)
    print(json.dumps({"seconds_per_epoch": median(seconds[1:])}))


if __name__ == "__main__":
    main()
