"""Losses: one number that says how wrong a prediction is. `loss_layers.py` has their classes.

Each works out a loss for every element or sample. `reduction` then takes their `"mean"` or their
`"sum"`, or with `"none"` leaves them as they are.
"""

import numpy as np

from minigrad.engine.apply import composite, op
from minigrad.engine.fused import fused
from minigrad.engine.gradients import broadcasts_to
from minigrad.engine.op import Rule
from minigrad.engine.operands import on_one_device, require_floats
from minigrad.engine.samples import Sample, Uniform
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks
from minigrad.nn.activations import logsigmoid
from minigrad.nn.checks import describe
from minigrad.ops.elementary import log, log1p
from minigrad.ops.piecewise import maximum, where
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, xp
from minigrad.runtime.errors import DTypeError, ShapeError

REDUCTIONS = ("mean", "sum", "none")


def read_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """PyTorch's two older options, which win where they are given."""
    if isinstance(size_average, str):
        raise TypeError(f"give the reduction by name, as reduction={size_average!r}.")
    if size_average is None and reduce is None:
        return checks.one_of("reduction", reduction, REDUCTIONS)
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def _reduce(losses: Tensor, reduction: str) -> Tensor:
    if checks.one_of("reduction", reduction, REDUCTIONS) == "none":
        return losses
    return losses.mean() if reduction == "mean" else losses.sum()


def _require_pair(name: str, input: Tensor, target: Tensor) -> None:
    require_tensor(name, input)
    require_tensor(f"{name}'s target", target)
    on_one_device(name, [input, target])


# Regression


def _mismatch(name: str, input: Tensor, target: Tensor) -> str:
    fix = ""
    if input.shape == (*target.shape, 1):
        fix = " Use target.unsqueeze(-1), or output.squeeze(-1)."
    elif target.shape == (*input.shape, 1):
        fix = " Use target.squeeze(-1)."
    elif target.dtype.kind != "f" and input.shape[:-1] == target.shape:
        fix = " For class labels, use cross_entropy."
    both = f"{describe(input)} with {describe(target, 'target')}"
    return f"{name} compares {both}, and their shapes must match.{fix}"


def _error(name: str, input: Tensor, target: Tensor) -> Tensor:
    """`input - target`, unless broadcasting would compare every prediction with every target."""
    _require_pair(name, input, target)
    if not target.is_floating_point():
        require_floats(name, input)
    if input.shape != target.shape:
        message = _mismatch(name, input, target)
        small, large = sorted((input, target), key=lambda tensor: (tensor.numel(), tensor.ndim))
        if not broadcasts_to(small.shape, large.shape):
            raise ShapeError(message)
        checks.warn(f"{message} For now they are broadcast.")
    return input - target


@composite
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The mean squared error. `weight` has a weight for each element.

    >>> F.mse_loss(mg.tensor([1.0, 5.0]), mg.tensor([1.0, 2.0]))
    tensor(4.5000)
    """
    reduction = read_reduction(size_average, reduce, reduction)
    return _reduce_weighted("mse_loss", _error("mse_loss", input, target) ** 2, weight, reduction)


@composite
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The mean absolute error, which outliers sway less than the squared one.

    >>> F.l1_loss(mg.tensor([1.0, 5.0]), mg.tensor([1.0, 2.0]))
    tensor(1.5000)
    """
    reduction = read_reduction(size_average, reduce, reduction)
    return _reduce_weighted("l1_loss", _error("l1_loss", input, target).abs(), weight, reduction)


def _reduce_weighted(name: str, losses: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is None:
        return _reduce(losses, reduction)
    checks.require_shape(name, "weight", weight, losses.shape)
    return _reduce_by(losses * weight, weight, reduction)


def _reduce_by(losses: Tensor, weights: Tensor, reduction: str) -> Tensor:
    """As `_reduce`, for losses that have been weighted: their mean is over the total weight."""
    return losses.sum() / weights.sum() if reduction == "mean" else _reduce(losses, reduction)


def _smooth_l1(error: Tensor, width: float) -> Tensor:
    """`|error|`, with a parabola in place of its kink."""
    if width == 0:
        return error.abs()
    return where(error.abs() < width, 0.5 * error**2 / width, error.abs() - 0.5 * width)


@composite
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """Squared for errors below `beta`, and absolute beyond.

    >>> F.smooth_l1_loss(mg.tensor([0.5, 3.0]), mg.zeros(2), reduction="none")
    tensor([0.1250, 2.5000])
    """
    reduction = read_reduction(size_average, reduce, reduction)
    if beta < 0:
        raise ValueError(f"beta must be at least 0, not {beta}.")
    return _reduce(_smooth_l1(_error("smooth_l1_loss", input, target), beta), reduction)


@composite
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """`delta` times `smooth_l1_loss`: half the squared error, with a gradient of at most `delta`.

    >>> F.huber_loss(mg.tensor([1.0, 3.0]), mg.zeros(2), reduction="none", delta=2)
    tensor([0.5000, 4.0000])
    """
    if delta <= 0:
        raise ValueError(f"delta must be above 0, not {delta}.")
    losses = delta * _smooth_l1(_error("huber_loss", input, target), delta)
    checks.require_shape("huber_loss", "weight", weight, losses.shape)
    return _reduce(losses if weight is None else losses * weight, reduction)


# Binary classification

_TINY = float(np.float32(1e-12))
_PROBABILITIES = Uniform((2, 3), 0.1, 0.9)


# An op of its own, because a sigmoid does round to exactly 0 or 1, and there the logarithms and
# their gradients are infinite. The two limits that keep them finite are PyTorch's.
@op(
    p=Rule(
        lambda g, p, y: g * (p - y) / maximum(p * (1 - p), _TINY),
        "{g} * ({p} - {y}) / ({p} * (1 - {p}))",
    ),
    y=Rule(lambda g, p: g * (log1p(-p) - log(p)), "{g} * log((1 - {p}) / {p})"),
    samples=[Sample(_PROBABILITIES, _PROBABILITIES)],
)
def _log_loss(p: Array, y: Array) -> Array:
    module = xp(p)
    log_p, log_q = module.maximum(module.log(p), -100), module.maximum(module.log1p(-p), -100)
    return (y - 1) * log_q - y * log_p


def _require_binary(name: str, input: Tensor, target: Tensor, **weights: Tensor | None) -> None:
    _require_pair(name, input, target)
    require_floats(name, input)
    if input.shape != target.shape:
        raise ShapeError(_mismatch(name, input, target))
    for role, weight in weights.items():
        if weight is not None:
            require_tensor(f"{name}'s {role}", weight)
            if not broadcasts_to(weight.shape, input.shape):
                raise ShapeError(
                    f"{name} cannot broadcast {describe(weight, role)} to {describe(input)}."
                )


def _require_probabilities(tensor: Tensor, message: str) -> None:
    values = tensor.detach()
    outside = ~((values >= 0) & (values <= 1))
    if tensor.is_cuda:  # asking would stall the GPU, so the check waits as a label's does
        backend.check_range(outside.long().array, 0, 1, message)
    elif outside.any():
        raise ValueError(f"{message} It has {values[outside][0].item():g}.")


@composite
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`-log` of the probability that was given to the right answer, 1 or 0. It is at most 100.

    >>> F.binary_cross_entropy(mg.tensor([0.5]), mg.tensor([1.0]))
    tensor(0.6931)
    """
    reduction = read_reduction(size_average, reduce, reduction)
    _require_binary("binary_cross_entropy", input, target, weight=weight)
    _require_probabilities(
        input,
        "binary_cross_entropy needs an input from 0 to 1. Apply a sigmoid first or, better, give "
        "the raw scores to binary_cross_entropy_with_logits (nn.BCEWithLogitsLoss).",
    )
    _require_probabilities(target, "binary_cross_entropy needs a target from 0 to 1.")
    losses = _log_loss(input, target.to(input.dtype))
    return _reduce(losses if weight is None else losses * weight, reduction)


@composite
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy(sigmoid(input), target)`, and exact however large the scores are.

    `pos_weight` scales the loss where the right answer is 1.

    >>> F.binary_cross_entropy_with_logits(mg.tensor([-200.0]), mg.tensor([1.0]))
    tensor(200.)
    """
    reduction = read_reduction(size_average, reduce, reduction)
    name = "binary_cross_entropy_with_logits"
    _require_binary(name, input, target, weight=weight, pos_weight=pos_weight)
    target = target.to(input.dtype)
    positive = target if pos_weight is None else pos_weight * target
    losses = -(positive * logsigmoid(input) + (1 - target) * logsigmoid(-input))
    return _reduce(losses if weight is None else losses * weight, reduction)


# Multiclass. The input is (C,), (N, C), or (N, C, ...) with a class for each position.


def _class_dim(input: Tensor) -> int:
    return min(1, input.ndim - 1)


def _require_scores(name: str, input: Tensor, target: Tensor, weight: Tensor | None) -> None:
    _require_pair(name, input, target)
    if not input.is_floating_point():
        swapped = target.is_floating_point() and target.ndim > input.ndim
        fix = "The scores come first, then the labels." if swapped else "Do not take their argmax."
        raise DTypeError(f"{name} needs scores, but {describe(input)} is {input.dtype}. {fix}")
    if input.ndim == 0:
        raise ShapeError(f"{name} needs a score for each class, and got {describe(input)}.")
    if weight is not None:
        checks.require_like(name, input, weight=weight)
        checks.require_shape(name, "weight", weight, [input.shape[_class_dim(input)]])


def _require_labels(name: str, input: Tensor, target: Tensor) -> Tensor:
    shape, dim = input.array.shape, _class_dim(input)
    classes, wanted = shape[dim], shape[:dim] + shape[dim + 1 :]
    if input.ndim == 1 and target.shape == (1,):
        target = target.squeeze()
    if target.shape != wanted:
        raise ShapeError(
            f"{name} has {classes} classes in {describe(input)}, so it needs labels of shape "
            f"{wanted}, but got {describe(target, 'target')}. {_label_advice(input, target)}"
        )
    if target.dtype.kind not in "iu":
        example = f", such as {target.flatten()[0].item()}" if target.numel() else ""
        raise DTypeError(
            f"{name} needs integers as class labels, but {describe(target, 'target')} holds "
            f"{target.dtype}{example}. Convert it with .long()."
        )
    return target


def _labels(name: str, target: Tensor, classes: int, ignore: int) -> tuple[Tensor, Tensor]:
    """The class indices, with 0 in place of the ignored ones, and the mask of those that count."""
    target = target.long()
    counted = target != ignore
    labels = where(counted, target, 0)
    _check_labels(name, labels.array, classes)
    return labels, counted


def _check_labels(name: str, labels: backend.Array, classes: int) -> None:
    fix = "Labels count from 0, and the last layer needs an output for each class."
    if classes == 1:
        fix = "For one score that means yes or no, use binary_cross_entropy_with_logits."
    message = f"{name} got the label {{value}}, but its input has classes 0 to {classes - 1}. {fix}"
    backend.check_range(labels, 0, classes, message)


def _label_advice(input: Tensor, target: Tensor) -> str:
    if input.ndim == 1:
        return "Pass the scores of all classes, not their argmax or a single output."
    if target.shape == input.shape:
        return "Turn one-hot rows into labels with .argmax(1)."
    if input.ndim > 2 and target.shape == input.shape[:-1]:
        return "The classes belong in dim 1. Use logits.flatten(0, -2) and target.flatten()."
    if target.shape == (input.shape[0], 1):
        return "Drop the last axis with target.squeeze(1)."
    return "Does a reshape in the model change the batch size?"


def _nll(
    log_probs: Tensor, dim: int, labels: Tensor, counted: Tensor, weight: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Each label's weighted loss, and its weight."""
    losses = -log_probs.gather(dim, labels.unsqueeze(dim)).squeeze(dim)
    if weight is None:
        return where(counted, losses, 0), counted
    weights = weight[labels.reshape(labels.numel())].reshape(labels.shape)
    return where(counted, losses * weights, 0), where(counted, weights, 0)


def _weighted(log_probs: Tensor, dim: int, weight: Tensor | None) -> Tensor:
    if weight is None:
        return log_probs
    return log_probs * weight.reshape(len(weight), *[1] * (log_probs.ndim - dim - 1))


@composite
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood: minus the log-probability of the right class.

    `weight` has a weight for each class. Samples labelled `ignore_index` do not count.

    >>> F.nll_loss(mg.tensor([[-3.0, -0.05]]), mg.tensor([0]))
    tensor(3.)
    """
    reduction = read_reduction(size_average, reduce, reduction)
    _require_scores("nll_loss", input, target, weight)
    dim, target = _class_dim(input), _require_labels("nll_loss", input, target)
    labels, counted = _labels("nll_loss", target, input.shape[dim], ignore_index)
    return _reduce_by(*_nll(input, dim, labels, counted, weight), reduction)


@composite
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`log_softmax` and then `nll_loss`. The input is raw scores, with no softmax applied.

    The target is class indices, or probabilities in the input's shape. `label_smoothing` spreads
    that share of the target evenly over all classes.

    >>> F.cross_entropy(mg.zeros(4, 10), mg.tensor([3, 1, 4, 1]))  # log(10): a blind guess
    tensor(2.3026)
    """
    reduction = read_reduction(size_average, reduce, reduction)
    _require_scores("cross_entropy", input, target, weight)
    smoothing = checks.probability("label_smoothing", label_smoothing)
    if not target.is_floating_point() or target.shape != input.shape:
        target = _require_labels("cross_entropy", input, target)
    elif ignore_index >= 0:
        raise ValueError("ignore_index needs class indices as the target, not probabilities.")
    return _cross_entropy(input, target, weight, ignore_index, reduction, smoothing)


@fused(input=["target", "weight"], target=["weight"], weight=["target"])
def _cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    dim = _class_dim(input)
    if target.is_floating_point():
        if smoothing:
            target = (1 - smoothing) * target + smoothing / input.shape[dim]
        log_probs = _weighted(input.log_softmax(dim), dim, weight)
        return _reduce(-(target * log_probs).sum(dim), reduction)

    labels, counted = _labels("cross_entropy", target, input.shape[dim], ignore_index)
    log_probs = input.log_softmax(dim)
    losses, weights = _nll(log_probs, dim, labels, counted, weight)
    if smoothing:
        uniform_losses = where(counted, -_weighted(log_probs, dim, weight).mean(dim), 0)
        losses = (1 - smoothing) * losses + smoothing * uniform_losses
    return _reduce_by(losses, weights, reduction)


@composite
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """How far the log-probabilities `input` are from the probabilities `target`.

    The divergence of each sample, averaged over the batch, is `reduction="batchmean"`.

    >>> F.kl_div(mg.tensor([[0.5, 0.5]]).log(), mg.tensor([[1.0, 0.0]]), reduction="batchmean")
    tensor(0.6931)
    """
    _require_pair("kl_div", input, target)
    if log_target:
        losses = target.exp() * (target - input)
    else:
        losses = target * (where(target == 0, 1, target).log() - input)
    if (size_average, reduce, reduction) == (None, None, "batchmean"):
        return losses.sum() / (len(input) if input.ndim else 1)
    return _reduce(losses, read_reduction(size_average, reduce, reduction))
