"""`einsum`, built from permutes, sums and the matrix product, so that it needs no rule."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from minigrad.engine.apply import composite
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.products import _matmul
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe

TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


class Term(NamedTuple):
    """A tensor with a label on each axis: a letter, or a number for an axis under `...`."""

    tensor: Tensor
    labels: list[str]

    def arranged(self, labels: Sequence[str]) -> Tensor:
        order = [self.labels.index(label) for label in labels]
        return self.tensor if order == sorted(order) else self.tensor.permute(order)


@composite
def einsum(equation: str, *operands: Any) -> Tensor:
    """Multiply tensors whose axes have letters, and sum over the letters that the output lacks.

    >>> mg.einsum("bik,bjk->bij", mg.ones(8, 2, 5), mg.ones(8, 3, 5)).shape
    (8, 2, 3)
    """
    tensors = operands[0] if len(operands) == 1 and isinstance(operands[0], Sequence) else operands
    terms, output = _read(equation, tensors)
    sizes = _sizes(terms)
    terms = [_take_diagonals(term) for term in terms]
    terms = [Term(_stretched(term, sizes), term.labels) for term in terms]
    result = terms.pop(0)
    while terms:
        other = terms.pop(0)
        later = {*output, *(label for term in terms for label in term.labels)}
        result = _multiply(result, other, later, sizes)
    return _sum_away(result, keep=output).arranged(output)


def _read(equation: str, tensors: Sequence[Tensor]) -> tuple[list[Term], list[str]]:
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if not all(TERM.fullmatch(text) for text in [*texts, output]):
        raise ValueError(f"einsum cannot read {equation!r}. Write it like 'ij,jk->ik'.")
    if len(texts) != len(tensors):
        raise ShapeError(f"einsum's {equation!r} needs {len(texts)} tensors, not {len(tensors)}.")
    terms = []
    for text, tensor in zip(texts, tensors, strict=True):
        require_tensor("einsum", tensor)
        hidden = tensor.ndim - len(text.replace("...", ""))
        if hidden < 0 or (hidden > 0 and "..." not in text):
            raise ShapeError(
                f"einsum's {text!r} must have a letter for each axis of {describe(tensor)}."
            )
        terms.append(Term(tensor, _labels(text, hidden)))

    used = [label for term in terms for label in term.labels]
    if not arrow:
        output = "..." + "".join(sorted(c for c in used if c.isalpha() and used.count(c) == 1))
    labels = _labels(output, len({label for label in used if label.isdigit()}))
    if len(set(labels)) < len(labels) or not set(labels) <= set(used):
        raise ValueError(f"each output letter of {equation!r} must stand once, and in an input.")
    return terms, labels


def _labels(text: str, hidden: int) -> list[str]:
    """The axes under `...` are numbered from the right, as broadcasting lines them up."""
    before, dots, after = text.partition("...")
    return [*before, *(map(str, range(hidden, 0, -1)) if dots else ()), *after]


def _sizes(terms: Sequence[Term]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for term in terms:
        for label, size in zip(term.labels, term.tensor.shape, strict=True):
            known = sizes.get(label, 1)
            repeated = term.tensor.shape[term.labels.index(label)]
            if (1 not in (known, size) and known != size) or repeated != size:
                raise ShapeError(
                    f"einsum's {'...' if label.isdigit() else label!r} is both {known} and {size} "
                    f"long in {' and '.join(describe(term.tensor) for term in terms)}."
                )
            sizes[label] = size if known == 1 else known
    return sizes


def _take_diagonals(term: Term) -> Term:
    """A letter that stands twice on one tensor, as in `ii`, means its diagonal."""
    for label in term.labels:
        if term.labels.count(label) > 1:
            dims = [dim for dim, other in enumerate(term.labels) if other == label]
            rest = [dim for dim, other in enumerate(term.labels) if other != label]
            diagonal = (range(term.tensor.shape[dims[0]]),) * len(dims)
            tensor = term.tensor.permute(*dims, *rest)[diagonal]
            term = Term(tensor, [label, *(term.labels[dim] for dim in rest)])
    return term


def _stretched(term: Term, sizes: dict[str, int]) -> Tensor:
    shape = tuple(sizes[label] for label in term.labels)
    return term.tensor if term.tensor.shape == shape else term.tensor.expand(shape)


def _sum_away(term: Term, keep: Collection[str]) -> Term:
    dims = [dim for dim, label in enumerate(term.labels) if label not in keep]
    return Term(term.tensor.sum(dims), [c for c in term.labels if c in keep]) if dims else term


def _multiply(left: Term, right: Term, later: set[str], sizes: dict[str, int]) -> Term:
    """Any product of two terms is a batch of matrix products, once their axes are grouped."""
    left = _sum_away(left, keep=later.union(right.labels))
    right = _sum_away(right, keep=later.union(left.labels))
    shared = [label for label in left.labels if label in right.labels]
    batch = [label for label in shared if label in later]
    inner = [label for label in shared if label not in later]
    rows = [label for label in left.labels if label not in shared]
    columns = [label for label in right.labels if label not in shared]

    def grouped(term: Term, *groups: list[str]) -> Tensor:
        arranged = term.arranged([label for group in groups for label in group])
        return arranged.reshape([math.prod(sizes[label] for label in group) for group in groups])

    product = _matmul(grouped(left, batch, rows, inner), grouped(right, batch, inner, columns))
    labels = batch + rows + columns
    return Term(product.reshape([sizes[label] for label in labels]), labels)
