"""What `minigrad info --check-gpu` runs: a call that reaches each kernel, and a few models."""

from collections.abc import Callable
from typing import Any

import minigrad as mg
from minigrad import Tensor, nn, optim
from minigrad.nn import functional as F
from minigrad.runtime.backend import Shape

Case = tuple[Callable[..., Tensor], list[Shape]]  # a function, and the shapes of its inputs

IMAGES = (5, 3, 19, 21)  # odd sizes, so that the last block of threads is only partly used


def _ids(count: int, limit: int, like: Tensor) -> Tensor:
    return mg.randint(limit, (count,), device=like.device)


def _steps(kind: Callable[..., optim.Optimizer], **options: Any) -> Case:
    def run(x: Tensor) -> Tensor:
        w = x.detach().clone().requires_grad_()
        optimizer = kind([w], lr=0.1, weight_decay=0.1, **options)
        for _ in range(3):
            w.grad = w.detach() + 2
            optimizer.step()
        return w.detach() * x

    return run, [(30, 70)]


def _recurrent(kind: Callable[..., nn.Module], gates: int) -> Case:
    def run(x: Tensor, *weights: Tensor) -> Tensor:
        layer = kind(6, 20)
        for name, weight in zip(layer.state_dict(), weights, strict=True):
            delattr(layer, name)
            setattr(layer, name, weight)
        return layer(x)[0]

    return run, [(7, 15, 6), (gates * 20, 6), (gates * 20, 20), (gates * 20,), (gates * 20,)]


def _batch_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    mean, variance = x.new_zeros(len(weight)), x.new_ones(len(weight))
    output = F.batch_norm(x + 1, mean, variance, weight, bias, training=True)
    return mg.cat([output.flatten(), mean, variance])


def _causal(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(query, key, value, is_causal=True)


# By the name of the kernel's definition.
CASES: dict[str, Case] = {
    "linear": (F.linear, [(3, 9, 50), (20, 50), (20,)]),
    "correlate": (lambda x, w, b: F.conv2d(x, w, b, (1, 2), 1), [IMAGES, (4, 3, 3, 3), (4,)]),
    "unfold": (F.conv1d, [(5, 3, 40), (4, 3, 3)]),
    "fold": (lambda x, w: F.conv_transpose2d(x, w, stride=2), [IMAGES, (3, 2, 3, 3)]),
    "max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1), [IMAGES]),
    "batch_norm": (_batch_norm, [IMAGES, (3,), (3,)]),
    "moments": (_batch_norm, [(40, 7), (7,), (7,)]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (70,), w, b), [(3, 9, 70), (70,), (70,)]),
    "softmax": (lambda x: (9 * x).softmax(-1), [(27, 70)]),
    "log_softmax": (lambda x: (9 * x).log_softmax(-1), [(27, 70)]),
    "masked_softmax": (_causal, [(2, 3, 37, 8)] * 3),
    "cross_entropy": (lambda x: F.cross_entropy(9 * x, _ids(27, 70, x)), [(27, 70)]),
    "gelu": (lambda x: F.gelu(8 * x) + F.gelu(8 * x, "tanh"), [(30, 70)]),
    "add_at": (lambda x: F.embedding(_ids(100, 30, x), x), [(30, 70)]),
    "hashed_mask": (lambda x: F.dropout(x, 0.3), [(30, 70)]),
    "lstm": _recurrent(nn.LSTM, 4),
    "gru": _recurrent(nn.GRU, 3),
    "SGD": _steps(optim.SGD, momentum=0.9),
    "Adadelta": _steps(optim.Adadelta),
    "Adagrad": _steps(optim.Adagrad, lr_decay=0.1),
    "Adam": _steps(optim.Adam),
    "RMSprop": _steps(optim.RMSprop, centered=True, momentum=0.5),
}


class _Outputs(nn.LSTM):
    def forward(self, input: Any, hx: Any = None) -> Any:
        return super().forward(input, hx)[0]


def models() -> dict[str, tuple[nn.Module, Shape]]:
    """Each with the shape of a batch."""
    cnn = [nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    cnn += [nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return {
        "MLP": (nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10)), (128, 784)),
        "CNN": (nn.Sequential(*cnn, nn.Flatten(), nn.Linear(32 * 7 * 7, 10)), (64, 1, 28, 28)),
        "LSTM": (_Outputs(64, 128), (64, 32, 64)),
        "transformer": (nn.TransformerEncoderLayer(128, 4, 512), (64, 32, 128)),
    }
