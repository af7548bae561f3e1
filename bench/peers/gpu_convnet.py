"""Cross-validate the paper's convnet, with its softmax head, on a GPU: gpu_convnet.py X.npy Y.npy --engine NAME.

    eager    PyTorch, one fold after another. Two folds are timed, and stand for all.
    graphs   PyTorch, with vmap over the folds and a CUDA graph of the step
    jax      JAX, with vmap over the folds and scan over the steps

Prints one JSON object. `seconds` leaves out start-up, compilation and capture. So that all folds have one shape, each
drops the few rows that make it larger than the smallest, and each epoch drops its last, partial batch.
All of this flatters the peer. TF32 is off, as in Arbora, unless --tf32 is given.
"""

import argparse
import json
import time
from collections.abc import Callable

import numpy as np
from convnet_cv import BATCH, Array, jax_network, torch_network
from tf32 import set_precision

RATE, MOMENTUM, EAGER_FOLDS = 0.005, 0.9, 2

# Each part is the rows and the labels of every fold, stacked: training, held out, test.
Parts = list[tuple[Array, Array]]
# From a number of epochs to each fold's accuracy.
Train = Callable[[int], Array]


def deal(x: Array, y: Array, folds: int, repeats: int) -> Parts:
    tested = len(x) // folds
    held_out = (len(x) - tested) // 5
    rows = []
    for repeat in range(repeats):
        rng = np.random.default_rng(repeat)
        dealt = np.lexsort((rng.random(len(y)), y))
        for fold in range(folds):
            test = dealt[fold::folds][:tested]
            rows.append(np.concatenate([rng.permutation(np.setdiff1d(dealt, test)), test]))
    xs, ys = x[np.stack(rows)], y[np.stack(rows)]
    xs = ((xs - xs[:, :-tested].mean(1, keepdims=True)) / xs[:, :-tested].std(1, keepdims=True)).astype("f")
    cuts = [len(x) - tested - held_out, len(x) - tested]
    return list(zip(np.split(xs, cuts, 1), np.split(ys, cuts, 1)))


def with_torch(parts: Parts, classes: int, device: str, together: bool) -> Train:
    import torch
    import torch.nn.functional as F
    from torch.func import functional_call

    (x, y), held_out, test = [(torch.tensor(x, device=device), torch.tensor(y, device=device)) for x, y in parts]
    lanes, rows, length = x.shape
    net = torch_network(length, classes).to(device)
    starts = [torch_network(length, classes).to(device).state_dict() for _ in range(lanes)]
    state = {name: torch.stack([start[name] for start in starts]) for name in starts[0]}
    weights = {name: state[name].requires_grad_() for name, _ in net.named_parameters()}
    forward: Callable[[Array], Array]
    if together:
        each = torch.vmap(lambda state, x: functional_call(net, state, x)[0], randomness="different")
        forward = lambda x: each(state, x)
    else:
        state = {name: value[None] for name, value in net.state_dict().items()}
        weights, forward = dict(net.named_parameters()), lambda x: net(x[0])[0][None]
    start = {name: value.detach().clone() for name, value in state.items()}
    optimiser = torch.optim.SGD(weights.values(), RATE, MOMENTUM, nesterov=True, fused=True)
    losses = lambda x, y: F.cross_entropy(forward(x).mT, y, reduction="none").mean(1)
    picks, each_lane = torch.zeros(lanes, BATCH, dtype=torch.long, device=device), torch.arange(lanes, device=device)

    def step() -> None:
        optimiser.zero_grad()
        losses(x[each_lane[:, None], picks], y[each_lane[:, None], picks]).sum().backward()
        optimiser.step()

    if together and device == "cuda":
        # Capture needs a few steps on another stream first.
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                step()
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph):
            step()
        step = graph.replay

    @torch.no_grad()
    def load(values: dict[str, Array]) -> None:
        for name, value in values.items():
            state[name].copy_(value)

    def train(epochs: int) -> Array:
        load(start)
        for memory in optimiser.state.values():
            memory["momentum_buffer"].zero_()
        best, kept = torch.full((lanes,), torch.inf, device=device), start
        for _ in range(epochs):
            net.train()
            order = torch.rand(lanes, rows, device=device).argsort(1)
            for first in range(0, rows - BATCH + 1, BATCH):
                picks.copy_(order[:, first : first + BATCH])
                step()
            net.eval()
            with torch.no_grad():
                loss = losses(*held_out)
                better, best = loss < best, loss.minimum(best)
                kept = {
                    name: new.where(better.view(-1, *[1] * (new.ndim - 1)), kept[name]) for name, new in state.items()
                }
        load(kept)
        return (forward(test[0]).argmax(2) == test[1]).float().mean(1).cpu().numpy()

    return train


def with_jax(parts: Parts, classes: int) -> Train:
    import jax
    import jax.numpy as jnp

    lanes, rows, length = parts[0][0].shape
    initial, forward, loss = jax_network(length, classes)
    each = jax.tree.map
    start = each(lambda *values: jnp.stack(values), *(initial(np.random.default_rng(lane)) for lane in range(lanes)))
    training, held_out, test = jax.device_put(parts)

    def step(state: Array, batch: Array) -> tuple[Array, None]:
        (weights, statistics), velocity = state
        gradient, statistics = jax.grad(loss, has_aux=True)(weights, statistics, *batch)
        velocity = each(lambda v, g: MOMENTUM * v + g, velocity, gradient)
        weights = each(lambda w, v, g: w - RATE * (g + MOMENTUM * v), weights, velocity, gradient)
        return ((weights, statistics), velocity), None

    @jax.jit
    @jax.vmap
    def epoch(state: Array, best: Array, training: Array, held_out: Array, key: Array) -> tuple[Array, Array]:
        order = jax.random.permutation(key, rows)[: rows // BATCH * BATCH].reshape(-1, BATCH)
        state, _ = jax.lax.scan(step, state, (*(part[order] for part in training), jax.random.split(key, len(order))))
        latest = (loss(*state[0], *held_out)[0], state[0])
        return state, each(lambda new, old: jnp.where(latest[0] < best[0], new, old), latest, best)

    accuracy = jax.jit(jax.vmap(lambda model, x, y: (forward(*model, x)[0].argmax(1) == y).mean()))

    def train(epochs: int) -> Array:
        state, best = (start, each(jnp.zeros_like, start[0])), (jnp.full(lanes, jnp.inf, "float32"), start)
        for number in range(epochs):
            state, best = epoch(state, best, training, held_out, jax.random.split(jax.random.key(number), lanes))
        return np.asarray(accuracy(best[1], *test))

    return train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs=2)
    parser.add_argument("--engine", choices=["eager", "graphs", "jax"], required=True)
    parser.add_argument("--device", default="cuda", help="PyTorch's; JAX takes the best that it finds")
    for name, default in [("folds", 10), ("repeats", 10), ("epochs", 60)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--tf32", action="store_true")
    args = parser.parse_args()
    set_precision("jax" if args.engine == "jax" else "torch", args.tf32)

    x, y = map(np.load, args.files)
    parts, classes = deal(x, y, args.folds, args.repeats), int(y.max()) + 1
    if args.engine == "eager":
        folds = ([(x[[fold]], y[[fold]]) for x, y in parts] for fold in range(EAGER_FOLDS))
        trainers = [with_torch(fold, classes, args.device, together=False) for fold in folds]
    else:
        trainers = [with_jax(parts, classes) if args.engine == "jax" else with_torch(parts, classes, args.device, True)]
    for train in trainers:
        train(2)
    began = time.perf_counter()
    accuracies = np.concatenate([train(args.epochs) for train in trainers])
    seconds = (time.perf_counter() - began) * args.folds * args.repeats / len(accuracies)
    print(json.dumps({"seconds": seconds, "accuracy": float(accuracies.mean())}))


if __name__ == "__main__":
    main()
