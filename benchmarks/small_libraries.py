"""Time minigrad beside micrograd, HIPS autograd and MyGrad: the `bench` extra installs them."""

import argparse
import random
import statistics

import measure
import numpy as np
import workloads


def scalar_mlp(Value):
    """A step of a 2-16-16-1 ReLU network on 10 points, with the same code for both `Value`s."""
    rng = random.Random(0)
    layers = [
        [[Value(rng.uniform(-1, 1)) for _ in range(inputs + 1)] for _ in range(outputs)]
        for inputs, outputs in [(2, 16), (16, 16), (16, 1)]
    ]
    weights = [w for layer in layers for neuron in layer for w in neuron]
    points = [(rng.uniform(-1, 1), rng.uniform(-1, 1)) for _ in range(10)]

    def predict(point):
        xs = [Value(x) for x in point]
        for layer in layers:
            xs = [sum((w * x for w, x in zip(ws, xs, strict=True)), bias) for bias, *ws in layer]
            xs = xs if layer is layers[-1] else [x.relu() for x in xs]
        return xs[0]

    def step():
        loss = sum((predict(point) - point[0] * point[1]) ** 2 for point in points)
        for w in weights:
            w.grad = 0
        loss.backward()
        for w in weights:
            w.data -= 1e-4 * w.grad

    return step


def numpy_mlp(gradients):
    """The 784-128-10 MLP around `gradients(weights, x, one_hot)`, with Adam in plain NumPy."""
    rng = np.random.default_rng(0)
    shapes = [(784, 128), (128,), (128, 10), (10,)]
    weights = [rng.uniform(-0.03, 0.03, shape).astype(np.float32) for shape in shapes]
    moments = [(np.zeros_like(w), np.zeros_like(w)) for w in weights]
    inputs = rng.random((8, 128, 784), dtype=np.float32)
    one_hot = np.eye(10, dtype=np.float32)[rng.integers(10, size=(8, 128))]
    turn = iter(range(1, 10**9))

    def step():
        t = next(turn)
        found = gradients(weights, inputs[t % 8], one_hot[t % 8])
        for w, g, (m, v) in zip(weights, found, moments, strict=True):
            m += 0.1 * (g - m)
            v += 0.001 * (g * g - v)
            w -= 1e-3 / (1 - 0.9**t) * m / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)

    return step


def cross_entropy(xp, weights, x, one_hot):
    w1, b1, w2, b2 = weights
    logits = xp.matmul(xp.maximum(xp.matmul(x, w1) + b1, np.float32(0)), w2) + b2
    logits = logits - xp.max(logits, axis=1, keepdims=True)
    return xp.mean(xp.log(xp.sum(xp.exp(logits), axis=1)) - xp.sum(logits * one_hot, axis=1))


def make_step(name):
    if name == "micrograd":
        from micrograd.engine import Value

        return scalar_mlp(Value)
    if name == "autograd":
        import autograd.numpy

        return numpy_mlp(autograd.grad(lambda *data: cross_entropy(autograd.numpy, *data)))
    if name == "mygrad":
        import mygrad

        def gradients(weights, x, one_hot):
            tensors = [mygrad.tensor(w, copy=False) for w in weights]
            cross_entropy(mygrad, tensors, x, one_hot).backward()
            return [tensor.grad for tensor in tensors]

        return numpy_mlp(gradients)
    import minigrad as mg

    return scalar_mlp(mg.Value) if name == "Value" else workloads.mlp(mg, "cpu")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of fresh processes")
    parser.add_argument("--turns", type=int, default=10, help="of each process")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        np.empty(31 * 2**20, dtype=np.uint8)  # all get the allocator that minigrad gets
        step = make_step(options.worker)
        # The mean, since pauses for garbage collection are part of a scalar engine's cost.
        measure.serve(lambda: 1e3 * statistics.mean(measure.step_times(step, 0.25)))
        return
    measure.header("Work", "Beside", "minigrad, ms", "The other, ms", "Ratio")
    for work, names in [
        ("scalar MLP", ["Value", "micrograd"]),
        ("MLP", ["Tensor", "autograd", "mygrad"]),
    ]:
        commands = [[name] for name in names]
        ours, *others = measure.take_turns(__file__, commands, options.rounds, options.turns)
        for name, theirs in zip(names[1:], others, strict=True):
            ratio = measure.ratios(ours, theirs)
            measure.row(work, name, measure.spread(ours), measure.spread(theirs), ratio)


if __name__ == "__main__":
    main()
