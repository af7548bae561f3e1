"""Checks the features of Arbora's pretrained VGG-16 against PyTorch's, and fails unless they agree.

It downloads 528 MiB of weights unless Hugging Face's cache has them, and needs the packages of bench/requirements.txt.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

WEIGHTS = "timm/vgg16.tv_in1k"
CONVOLUTIONS = [[0, 2], [5, 7], [10, 12, 14], [17, 19, 21], [24, 26, 28]]
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
TOLERANCE = 1e-4


def pytorch_features(pictures: np.ndarray) -> dict[str, np.ndarray]:
    """What each head's last layer reads: the last map for `svm`, and the last hidden layer for `mlp`."""
    weights = load_file(hf_hub_download(WEIGHTS, "model.safetensors"))
    layer = lambda name: (weights[f"{name}.weight"], weights[f"{name}.bias"])
    maps = torch.tensor((pictures / 255 - MEAN) / DEVIATION, dtype=torch.float32).permute(0, 3, 1, 2)
    for block in CONVOLUTIONS:
        for number in block:
            maps = functional.conv2d(maps, *layer(f"features.{number}"), padding=1).relu()
        maps = functional.max_pool2d(maps, 2)
    hidden = functional.adaptive_avg_pool2d(maps, 7)
    for name in ("pre_logits.fc1", "pre_logits.fc2"):
        hidden = functional.conv2d(hidden, *layer(name)).relu()
    return {"svm": maps.permute(0, 2, 3, 1).flatten(1).numpy(), "mlp": hidden.flatten(1).numpy()}


def arbora_features(binary: Path, tiles: Path, head: str) -> np.ndarray:
    """One step at the least rate leaves the weights as they came."""
    model, features = tiles.with_name("model"), tiles.with_name("features.npy")
    unchanged = ["--epochs", "1", "--set", "mlp.training.rate=1e-9", "--set", "mlp.training.batch=32"]
    subprocess.run([binary, "train", tiles, "--model", f"vgg-ft+{head}", *unchanged, "--out", model], check=True)
    subprocess.run([binary, "predict", model, tiles, "--features", features], check=True, stdout=subprocess.DEVNULL)
    return np.load(features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbora", type=Path, help="the binary to check")
    parser.add_argument("pictures", type=Path, nargs="+", help="two or more colour images of one size")
    args = parser.parse_args()
    pictures = np.stack([cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in args.pictures])
    with tempfile.TemporaryDirectory() as scratch:
        # JPEG decoders differ in their rounding, so both sides read the same pixels from PNG.
        (tiles := Path(scratch) / "tiles").mkdir()
        for number, picture in enumerate(pictures):
            cv2.imwrite(str(tiles / f"{number}_.png"), picture[..., ::-1])
        ours = {head: arbora_features(args.arbora.resolve(), tiles, head) for head in ("svm", "mlp")}
    gaps = {head: abs(ours[head] - theirs).max() / theirs.max() for head, theirs in pytorch_features(pictures).items()}
    for head, gap in gaps.items():
        print(f"{head}: {ours[head].shape[1]} features differ by at most {gap:.1e} of the largest")
    sys.exit(0 if all(gap < TOLERANCE for gap in gaps.values()) else 1)


if __name__ == "__main__":
    main()
