"""Tie every op to `Tensor`: as a method, and as an operator where Python has one."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Unpack

from minigrad.engine.backward import backward
from minigrad.engine.inplace import update
from minigrad.engine.tensor import Tensor
from minigrad.ops import (
    arithmetic,
    comparison,
    conversion,
    counting,
    creation,
    elementary,
    indexing,
    joining,
    matrices,
    mutation,
    ordering,
    piecewise,
    probabilities,
    products,
    random,
    rearranging,
    reductions,
    sequences,
    shapes,
    shorthands,
    statistics,
    trigonometry,
)
from minigrad.ops.layouts import MemoryFormat
from minigrad.ops.protocols import PythonProtocols
from minigrad.runtime import dtypes

Operator = Callable[[Tensor, Any], Tensor]


def _operators(function: Operator) -> tuple[Operator, Operator, Operator]:
    """The three forms of an operator: `x + 1`, `1 + x` and `x += 1`."""
    return (
        function,
        lambda x, other: function(other, x),
        lambda x, other: update(x, function, other),
    )


def _equality(function: Operator) -> Callable[[Tensor, Any], Any]:
    """`x == None` is just false, as for any Python object."""
    unrelated = (type(None), str, bytes, list, tuple, dict, set, type)
    return lambda x, other: NotImplemented if isinstance(other, unrelated) else function(x, other)


def _converter(dtype: dtypes.DType) -> Callable[[Tensor], Tensor]:
    def convert(x: Tensor) -> Tensor:
        return x.to(dtype)

    convert.__doc__ = f"The tensor as {dtype}."
    return convert


class Methods(PythonProtocols):
    """The part of `Tensor` that only points to ops: `x.exp()` is `exp(x)`."""

    __mul__: ClassVar[Operator]  # a rule uses it before type checkers have seen the line below
    backward = backward
    _update = update

    __add__, __radd__, __iadd__ = _operators(arithmetic._add)
    __sub__, __rsub__, __isub__ = _operators(arithmetic._sub)
    __mul__, __rmul__, __imul__ = _operators(arithmetic.mul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(arithmetic._div)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(arithmetic.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(arithmetic.remainder)
    __pow__, __rpow__, __ipow__ = _operators(arithmetic.pow)
    __matmul__, __rmatmul__ = _operators(products.matmul)[:2]
    __and__, __rand__, __iand__ = _operators(comparison.bitwise_and)
    __or__, __ror__, __ior__ = _operators(comparison.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(comparison.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(comparison.bitwise_left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(comparison.bitwise_right_shift)
    __neg__, __abs__, __invert__ = arithmetic.neg, piecewise.abs, comparison.bitwise_not
    __lt__, __le__, __gt__, __ge__ = comparison.lt, comparison.le, comparison.gt, comparison.ge
    __eq__, __ne__ = _equality(comparison.eq), _equality(comparison.ne)
    __hash__ = object.__hash__  # a tensor can be a dict's key although == is elementwise
    __getitem__, __setitem__ = indexing.getitem, indexing.setitem

    def __pos__(self: Tensor) -> Tensor:
        return self

    add = arithmetic.add
    sub = arithmetic.sub
    mul = arithmetic.mul
    div = arithmetic.div
    neg = arithmetic.neg
    pow = arithmetic.pow
    square = arithmetic.square
    reciprocal = arithmetic.reciprocal
    remainder = arithmetic.remainder
    floor_divide = arithmetic.floor_divide

    exp = elementary.exp
    expm1 = elementary.expm1
    log = elementary.log
    log1p = elementary.log1p
    log2 = elementary.log2
    log10 = elementary.log10
    sqrt = elementary.sqrt
    rsqrt = elementary.rsqrt
    sin = elementary.sin
    cos = elementary.cos
    tan = elementary.tan
    tanh = elementary.tanh
    sigmoid = elementary.sigmoid
    erf = elementary.erf

    sinh = trigonometry.sinh
    cosh = trigonometry.cosh
    asin = trigonometry.asin
    acos = trigonometry.acos
    atan = trigonometry.atan
    atan2 = trigonometry.atan2
    asinh = trigonometry.asinh
    acosh = trigonometry.acosh
    atanh = trigonometry.atanh
    deg2rad = trigonometry.deg2rad
    rad2deg = trigonometry.rad2deg

    exp2 = shorthands.exp2
    logit = shorthands.logit
    logaddexp = shorthands.logaddexp
    trunc = shorthands.trunc
    frac = shorthands.frac
    fmod = shorthands.fmod
    lerp = shorthands.lerp
    addcmul = shorthands.addcmul
    addcdiv = shorthands.addcdiv
    nan_to_num = shorthands.nan_to_num

    relu = piecewise.relu
    abs = piecewise.abs
    sign = piecewise.sign
    floor = piecewise.floor
    ceil = piecewise.ceil
    round = piecewise.round
    maximum = piecewise.maximum
    minimum = piecewise.minimum
    masked_fill = piecewise.masked_fill
    clamp = piecewise.clamp

    eq = comparison.eq
    ne = comparison.ne
    lt = comparison.lt
    le = comparison.le
    gt = comparison.gt
    ge = comparison.ge
    isnan = comparison.isnan
    isinf = comparison.isinf
    isfinite = comparison.isfinite
    logical_and = comparison.logical_and
    logical_or = comparison.logical_or
    logical_not = comparison.logical_not
    logical_xor = comparison.logical_xor
    bitwise_and = comparison.bitwise_and
    bitwise_or = comparison.bitwise_or
    bitwise_xor = comparison.bitwise_xor
    bitwise_not = comparison.bitwise_not
    bitwise_left_shift = comparison.bitwise_left_shift
    bitwise_right_shift = comparison.bitwise_right_shift
    isclose = comparison.isclose
    allclose = comparison.allclose
    equal = comparison.equal

    sum = reductions.sum
    cumsum = reductions.cumsum
    prod = reductions.prod
    amax = reductions.amax
    amin = reductions.amin
    any = reductions.any
    all = reductions.all
    count_nonzero = reductions.count_nonzero

    mean = statistics.mean
    var = statistics.var
    std = statistics.std
    norm = statistics.norm

    softmax = probabilities.softmax
    log_softmax = probabilities.log_softmax
    logsumexp = probabilities.logsumexp

    max = ordering.max
    min = ordering.min
    argmax = ordering.argmax
    argmin = ordering.argmin
    sort = ordering.sort
    argsort = ordering.argsort
    topk = ordering.topk
    median = ordering.median

    unique = counting.unique
    bincount = counting.bincount
    histogram = counting.histogram
    histc = counting.histc

    inverse = matrices.inverse
    det = matrices.det
    trace = matrices.trace

    matmul = products.matmul
    mm = products.mm
    mv = products.mv
    bmm = products.bmm
    dot = products.dot
    outer = products.outer
    addmm = products.addmm
    cross = products.cross

    reshape = shapes.reshape
    view = shapes.view
    view_as = shapes.view_as
    flatten = shapes.flatten
    squeeze = shapes.squeeze
    unsqueeze = shapes.unsqueeze
    transpose = shapes.transpose
    t = shapes.t
    permute = shapes.permute
    expand = shapes.expand
    expand_as = shapes.expand_as
    clone = shapes.clone
    contiguous = shapes.contiguous

    chunk = joining.chunk
    unbind = joining.unbind
    narrow = joining.narrow
    repeat = joining.repeat
    repeat_interleave = joining.repeat_interleave
    flip = joining.flip
    roll = joining.roll
    tril = joining.tril
    triu = joining.triu
    diag = joining.diag

    swapaxes = rearranging.swapaxes
    movedim = rearranging.movedim
    ravel = rearranging.ravel
    unflatten = rearranging.unflatten
    broadcast_to = rearranging.broadcast_to
    tile = rearranging.tile
    rot90 = rearranging.rot90
    diagonal = rearranging.diagonal
    unfold = rearranging.unfold

    cumprod = sequences.cumprod
    diff = sequences.diff
    quantile = sequences.quantile

    gather = indexing.gather
    scatter = indexing.scatter
    scatter_add = indexing.scatter_add
    index_select = indexing.index_select
    index_add = indexing.index_add
    nonzero = indexing.nonzero
    masked_select = indexing.masked_select

    bernoulli = random.bernoulli
    multinomial = random.multinomial

    zero_ = mutation.zero_
    fill_ = mutation.fill_
    copy_ = mutation.copy_
    uniform_ = mutation.uniform_
    normal_ = mutation.normal_
    bernoulli_ = mutation.bernoulli_
    random_ = mutation.random_
    fill_diagonal_ = mutation.fill_diagonal_
    squeeze_ = mutation.reshaping(shapes.squeeze)
    unsqueeze_ = mutation.reshaping(shapes.unsqueeze)
    transpose_ = mutation.reshaping(shapes.transpose)
    t_ = mutation.reshaping(shapes.t)
    lerp_ = mutation.in_place(shorthands.lerp)
    addcmul_ = mutation.in_place(shorthands.addcmul)
    addcdiv_ = mutation.in_place(shorthands.addcdiv)
    scatter_add_ = mutation.in_place(indexing.scatter_add)
    index_add_ = mutation.in_place(indexing.index_add)
    tril_ = mutation.in_place(joining.tril)
    triu_ = mutation.in_place(joining.triu)
    round_ = mutation.in_place(piecewise.round)
    floor_ = mutation.in_place(piecewise.floor)
    add_ = mutation.scale_may_lead(mutation.in_place(arithmetic.add))
    sub_ = mutation.scale_may_lead(mutation.in_place(arithmetic.sub))
    mul_ = mutation.in_place(arithmetic.mul)
    div_ = mutation.in_place(arithmetic.div)
    pow_ = mutation.in_place(arithmetic.pow)
    clamp_ = mutation.in_place(piecewise.clamp)
    masked_fill_ = mutation.in_place(piecewise.masked_fill)
    scatter_ = mutation.in_place(indexing.scatter)
    neg_ = mutation.in_place(arithmetic.neg)
    abs_ = mutation.in_place(piecewise.abs)
    relu_ = mutation.in_place(piecewise.relu)
    exp_ = mutation.in_place(elementary.exp)
    log_ = mutation.in_place(elementary.log)
    sqrt_ = mutation.in_place(elementary.sqrt)
    sin_ = mutation.in_place(elementary.sin)
    cos_ = mutation.in_place(elementary.cos)
    tanh_ = mutation.in_place(elementary.tanh)
    sigmoid_ = mutation.in_place(elementary.sigmoid)

    # PyTorch's other spellings
    clip, clip_, moveaxis, swapdims = clamp, clamp_, movedim, transpose
    multiply, divide, true_divide, subtract, negative, absolute = mul, div, div, sub, neg, abs
    arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
    arcsinh, arccosh, arctanh = asinh, acosh, atanh
    greater, greater_equal, less, less_equal, not_equal = gt, ge, lt, le, ne

    to = conversion.to

    @property
    def T(self: Tensor) -> Tensor:
        """A view with the axes in reverse order: a matrix's transpose."""
        return self.t() if self.ndim <= 2 else self.permute(range(self.ndim)[::-1])

    @property
    def mT(self: Tensor) -> Tensor:
        """A view with the last two axes swapped: the transpose of each matrix in a batch."""
        return self.transpose(-2, -1) if self.ndim else self.t()

    def where(self: Tensor, condition: Tensor, other: Tensor | builtins.float) -> Tensor:
        """This tensor where the condition holds, else `other`."""
        return piecewise.where(condition, self, other)

    def split(self: Tensor, split_size: Any, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Cut into views of one size (the last may be smaller), or of the listed sizes."""
        return joining.split(self, split_size, dim)

    def reshape_as(self: Tensor, other: Tensor) -> Tensor:
        """`reshape(other.shape)`."""
        return self.reshape(other.shape)

    def cpu(self: Tensor, memory_format: MemoryFormat | None = None) -> Tensor:
        """The tensor on the CPU."""
        return self.to("cpu", memory_format=memory_format)

    def cuda(
        self: Tensor,
        device: Any = None,
        non_blocking: builtins.bool = False,
        memory_format: MemoryFormat | None = None,
    ) -> Tensor:
        """The tensor on a GPU."""
        device = self.device if device is None and self.is_cuda else device or "cuda"
        return self.to(device, memory_format=memory_format)

    def type(self: Tensor, dtype: Any = None, non_blocking: builtins.bool = False) -> Any:
        """The tensor with another dtype. With no argument, the older name of its dtype."""
        if dtype is None:
            return repr(creation.TYPES[self.dtype])
        named = {kind.name: kind for kind in creation.TYPES.values()}
        return self.to(dtype=named.get(str(dtype).rpartition(".")[2], dtype))

    def new(self: Tensor, *sizes_or_data: Any) -> Tensor:
        """As `Tensor(...)`, with this tensor's dtype and device."""
        return creation.TYPES[self.dtype](*sizes_or_data).to(self.device)

    def type_as(self: Tensor, other: Tensor) -> Tensor:
        """The tensor with the dtype and the device of another."""
        return self.to(other)

    def new_zeros(
        self: Tensor,
        *sizes: creation.Sizes,
        size: Sequence[builtins.int] | None = None,
        **options: Unpack[creation.Options],
    ) -> Tensor:
        """`zeros`, with this tensor's dtype and device."""
        return creation.zeros(*sizes, size=size, **creation.like(self, options))

    def new_ones(
        self: Tensor,
        *sizes: creation.Sizes,
        size: Sequence[builtins.int] | None = None,
        **options: Unpack[creation.Options],
    ) -> Tensor:
        """`ones`, with this tensor's dtype and device."""
        return creation.ones(*sizes, size=size, **creation.like(self, options))

    new_empty = new_zeros

    def new_full(
        self: Tensor,
        size: Sequence[builtins.int],
        fill_value: Any,
        **options: Unpack[creation.Options],
    ) -> Tensor:
        """`full`, with this tensor's dtype and device."""
        return creation.full(size, fill_value, **creation.like(self, options))

    def new_tensor(self: Tensor, data: Any, **options: Unpack[creation.Options]) -> Tensor:
        """`tensor`, with this tensor's dtype and device."""
        return creation.tensor(data, **creation.like(self, options))

    half = _converter(dtypes.float16)
    float = _converter(dtypes.float32)
    double = _converter(dtypes.float64)
    short = _converter(dtypes.int16)
    int = _converter(dtypes.int32)
    long = _converter(dtypes.int64)
    byte = _converter(dtypes.uint8)
    bool = _converter(dtypes.bool_)


for _name, _member in (vars(PythonProtocols) | vars(Methods)).items():
    if _name not in ("__dict__", "__doc__", "__module__", "__weakref__"):
        setattr(Tensor, _name, _member)
