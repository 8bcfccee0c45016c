"""Random tensors. All are drawn on the CPU, so that a seed gives the same model on every device."""

import copy
import json
import os
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self, Unpack, cast

import numpy as np

from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.creation import (
    Options,
    Sizes,
    chosen_dtype,
    chosen_shape,
    finish,
    laid_out_like,
    like,
)
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.runtime.provenance import describe


class Generator:
    """A stream of random numbers of its own, for a function's `generator=`.

    >>> first, second = (mg.Generator().manual_seed(1) for _ in range(2))
    >>> mg.equal(mg.rand(3, generator=first), mg.rand(3, generator=second))
    True
    """

    def __init__(self, device: DeviceLike = "cpu") -> None:
        self.device = backend.resolve(device)
        self.manual_seed(0)

    def manual_seed(self, seed: int) -> Self:
        """Start the stream again from a seed."""
        self._seed = int(seed) % 2**64
        self.rng = np.random.default_rng(self._seed)
        return self

    def seed(self) -> int:
        """Start the stream again from an unpredictable seed, and return that seed."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """The point that the stream has reached, as a uint8 tensor for a checkpoint."""
        state = {"version": 1, "seed": self._seed, "stream": self.rng.bit_generator.state}
        return Tensor._wrap(np.frombuffer(json.dumps(state).encode(), np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Self:
        """Go on from a point that `get_state` gave."""
        require_tensor("set_state", new_state)
        rng = np.random.default_rng(0)
        try:
            state = json.loads(backend.to_host(new_state.array).tobytes())
            if state["version"] != 1:
                raise ValueError
            rng.bit_generator.state, seed = state["stream"], int(state["seed"])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            raise ValueError(
                "this is no random state of minigrad's. Pass what mg.get_rng_state() gave."
            ) from None
        self.rng, self._seed = rng, seed
        return self


default_generator = Generator()
default_generator.seed()


def stream(generator: Generator | None) -> np.random.Generator:
    return (generator or default_generator).rng


def manual_seed(seed: int) -> Generator:
    """Make every random number from here on repeatable. The numbers are not PyTorch's.

    >>> mg.manual_seed(42).initial_seed()
    42
    """
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Start the default generator again from an unpredictable seed, and return that seed.

    >>> mg.seed() == mg.initial_seed()
    True
    """
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the default generator started from.

    >>> _ = mg.manual_seed(7)
    >>> mg.initial_seed()
    7
    """
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the default generator, to keep in a checkpoint.

    >>> mg.get_rng_state().dtype
    dtype('uint8')
    """
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Restore the default generator from `get_rng_state`.

    >>> state, number = mg.get_rng_state(), mg.rand(1)
    >>> mg.set_rng_state(state)
    >>> mg.equal(mg.rand(1), number)
    True
    """
    default_generator.set_state(new_state)


@contextmanager
def random_state_kept() -> Iterator[None]:
    """Afterwards our random numbers, NumPy's and Python's go on as if none had been drawn."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        undo.callback(vars(default_generator).update, dict(vars(default_generator)))
        default_generator.rng = copy.deepcopy(default_generator.rng)
        yield


def _float_dtype(name: str, options: Options) -> Any:
    dtype = chosen_dtype(options, dtypes.float32)
    if dtype.kind != "f":
        raise DTypeError(f"{name} makes floats, not {dtype}. For integers, use randint.")
    return dtype


def rand(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Numbers spread evenly from 0 up to 1.

    >>> bool((mg.rand(100) < 1).all())
    True
    """
    shape, dtype = chosen_shape(sizes, size), _float_dtype("rand", options)
    if dtype == dtypes.float16:  # its 11 bits: rounding a float32 could reach 1
        return finish(
            (stream(generator).integers(2**11, size=shape) / 2**11).astype(dtype), options
        )
    return finish(stream(generator).random(shape, dtype=dtype), options)


def randn(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Numbers from the normal distribution with mean 0 and standard deviation 1.

    >>> mg.randn(2, 3).shape
    (2, 3)
    """
    shape, dtype = chosen_shape(sizes, size), _float_dtype("randn", options)
    numbers = stream(generator).standard_normal(shape, max(dtype, dtypes.float32))
    return finish(numbers.astype(dtype, copy=False), options)


def rand_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`rand`, with the shape, dtype and device of another tensor.

    >>> mg.rand_like(mg.zeros(2, 3)).shape
    (2, 3)
    """
    options = like(input, options)
    return laid_out_like(input, rand(input.shape, generator=generator, **options), options)


def randn_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randn`, with the shape, dtype and device of another tensor.

    >>> mg.randn_like(mg.zeros(2, 3)).shape
    (2, 3)
    """
    options = like(input, options)
    return laid_out_like(input, randn(input.shape, generator=generator, **options), options)


def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Numbers from normal distributions. Without `size`, the tensors among them give the shape.

    >>> mg.normal(5.0, 0.0, size=(2,))
    tensor([5., 5.])
    """
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    if size is None and not tensors:
        raise TypeError("normal needs a size, or a tensor as its mean or std.")
    if size is None:
        size = np.broadcast_shapes(*(tensor.shape for tensor in tensors))
    options = like(tensors[0], options) if tensors else options
    noise = randn(size, generator=generator, **options)
    return (noise * std + mean).detach().requires_grad_(noise.requires_grad)


def randint(
    *bounds: Any,
    low: int = 0,
    high: int | None = None,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """`randint(low=0, high, size)`: integers from `low` up to, but without, `high`.

    >>> mg.randint(3, 4, (2,))
    tensor([3, 3])
    """
    given = list(bounds)
    if size is None and given and isinstance(given[-1], Sequence):
        size = given.pop()
    if high is None and given:
        high = given.pop()
    if high is None or size is None or len(given) > 1:
        raise TypeError("write randint(high, size) or randint(low, high, size), size as a tuple.")
    low, high = int(given[0] if given else low), int(high)
    if low >= high:
        raise ValueError(f"randint needs low below high, and got {low} and {high}.")
    numbers = stream(generator).integers(low, high, chosen_shape([size]))
    return finish(numbers.astype(chosen_dtype(options, dtypes.int64)), options)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """The integers from 0 up to `n`, shuffled.

    >>> mg.randperm(3).sort().values
    tensor([0, 1, 2])
    """
    order = stream(generator).permutation(*chosen_shape([n]))
    return finish(order.astype(chosen_dtype(options, dtypes.int64)), options)


def randint_like(
    input: Tensor, *bounds: int, generator: Generator | None = None, **options: Any
) -> Tensor:
    """`randint(low=0, high)`, with the shape, dtype and device of another tensor.

    >>> mg.randint_like(mg.zeros(2), 3, 4)
    tensor([3., 3.])
    """
    named = {name: options.pop(name) for name in ("low", "high") if name in options}
    given = like(input, cast(Options, options))
    return randint(*bounds, size=input.shape, generator=generator, **named, **given)


def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """A 1 with each element's probability, or with `p` if that is given, else a 0.

    >>> mg.bernoulli(mg.tensor([0.0, 1.0]))
    tensor([0., 1.])
    """
    if p is not None:
        return bernoulli(input.new_full(input.shape, p, dtype="f8"), generator=generator).to(input)
    require_floats("bernoulli", input)
    if not ((input >= 0) & (input <= 1)).all():
        raise ValueError(f"bernoulli needs probabilities from 0 to 1 in {describe(input)}.")
    return (rand_like(input, generator=generator) < input).to(input.dtype)


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Draw indices, each as likely as its share of the weights; from each row of a matrix.

    >>> mg.multinomial(mg.tensor([0.0, 0.0, 5.0]), 1)
    tensor([2])
    """
    require_floats("multinomial", input)
    if input.ndim not in (1, 2):
        raise ShapeError(f"multinomial takes a vector or a matrix, and got {describe(input)}.")
    rows = np.atleast_2d(backend.to_host(input.array)).astype(np.float64)
    if not (np.isfinite(rows).all() and (rows >= 0).all() and (rows.sum(axis=1) > 0).all()):
        raise ValueError(
            f"multinomial needs finite weights that are not negative and not all zero, unlike "
            f"{describe(input)}. If these are logits, apply softmax first."
        )
    if num_samples < 1 or (not replacement and ((rows > 0).sum(axis=1) < num_samples).any()):
        raise ValueError(
            f"multinomial cannot draw {num_samples} different indices from {describe(input)}. "
            "To allow repeats, pass replacement=True."
        )
    rng = stream(generator)
    drawn = [rng.choice(len(row), num_samples, replacement, row / row.sum()) for row in rows]
    indices = np.array(drawn, dtype=np.int64).reshape(*input.shape[:-1], num_samples)
    return finish(indices, {"device": input.device})
