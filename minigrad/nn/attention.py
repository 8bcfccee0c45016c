"""Attention (Vaswani et al., 2017): each query takes a weighted mean of the values.

A value's weight says how well its key matches the query. There are `L` queries, and `S` keys and
values. A mask is added to the scores, so that `-inf` in it gives a weight of exactly 0.
"""

import math
from typing import Any

from minigrad.engine.apply import composite
from minigrad.engine.fused import fused
from minigrad.engine.gradients import broadcasts_to
from minigrad.engine.operands import on_one_device
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks, init
from minigrad.nn.checks import describe, named
from minigrad.nn.dropout import dropout
from minigrad.nn.linear import Linear, linear
from minigrad.nn.module import Module
from minigrad.nn.padding import pad_borders
from minigrad.nn.parameter import zero_parameter
from minigrad.ops.joining import cat
from minigrad.runtime import dtypes
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import DTypeError, ShapeError


@composite
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout_p: float,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    """The result `(..., L, features)`, and the weights `(..., L, S)`."""
    # A sum of E products has E times their variance, which would saturate the softmax.
    scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    scores = named("scores", (query * scale) @ key.mT)
    if mask is not None and not broadcasts_to(mask.shape, scores.shape):
        raise ShapeError(
            f"attention cannot broadcast a mask {mask.shape} to its scores {scores.shape}, which "
            "end in (queries, keys). A mask of padding (N, S) needs mask[:, None, None, :]."
        )
    weights = scores.softmax(-1) if mask is None else _masked_softmax(scores, mask)
    weights = dropout(named("attention weights", weights), dropout_p)
    return weights @ value, weights


@fused(scores=[], mask=[])
def _masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    # A query that may see no key gets weights of 0, where softmax would give 0 / 0.
    fully_masked = (mask == -math.inf).all(-1, keepdim=True)
    return (scores + mask.masked_fill(fully_masked, 0)).softmax(-1) * ~fully_masked


def _additive(role: str, mask: Tensor, query: Tensor, blocked: bool) -> Tensor:
    """A mask as numbers to add to the scores. In one of booleans, `blocked` means `-inf`."""
    require_tensor(role, mask)
    on_one_device("attention", [query, mask])
    if mask.is_floating_point():
        return mask.to(query.dtype)
    if mask.dtype != dtypes.bool_:
        raise DTypeError(
            f"{describe(mask, role)} is {mask.dtype}. A mask holds booleans, where {blocked} hides "
            "a key, or floats to add to the scores. Compare it, or convert it with .bool()."
        )
    return query.new_zeros(()).masked_fill(mask if blocked else ~mask, -math.inf)


@composite
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT / √E) @ value`, for queries `(..., L, E)` and keys `(..., S, E)`.

    In a mask of booleans, True marks the keys that a query may see. `is_causal` hides the keys
    that come after it. With `enable_gqa`, several heads of queries share one of keys and values.

    >>> q = k = mg.zeros(2, 4)
    >>> F.scaled_dot_product_attention(q, k, mg.tensor([[2.0], [4.0]]), is_causal=True)
    tensor([[2.],
            [3.]])
    """
    name = "scaled_dot_product_attention"
    checks.require_like(name, query, key=key, value=value)
    min_ndim = min(query.ndim, key.ndim, value.ndim)
    if min_ndim < 2 or query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise ShapeError(
            f"{name} takes a query (..., L, E), a key (..., S, E) and a value (..., S, features), "
            f"and got {_all_three(query, key, value)}."
        )
    if enable_gqa:
        if min_ndim < 3 or any(query.shape[-3] % x.shape[-3] for x in (key, value)):
            raise ShapeError(
                "enable_gqa needs heads in dim -3, and a multiple of the others' in the query, "
                f"but got {_all_three(query, key, value)}."
            )
        key, value = [x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value)]
    mask = None if attn_mask is None else _additive("attn_mask", attn_mask, query, blocked=False)
    if is_causal:
        future = query.new_ones(query.shape[-2], key.shape[-2], dtype=dtypes.bool_).triu(1)
        mask = _plus(mask, _additive("mask", future, query, blocked=True))
    return attention(query, key, value, mask, dropout_p, scale)[0]


def _plus(mask: Tensor | None, other: Tensor) -> Tensor:
    return other if mask is None else mask + other


def _all_three(query: Tensor, key: Tensor, value: Tensor) -> str:
    return f"{describe(query, 'query')}, {describe(key, 'key')} and {describe(value, 'value')}"


class MultiheadAttention(Module):
    """Several attentions side by side, each on its own learned slice of the features.

    Inputs are `(L, N, embed_dim)`, or `(N, L, embed_dim)` with `batch_first`. Keys and values may
    have `kdim` and `vdim` features instead. `add_bias_kv` appends a learned key and value to
    every sequence, and `add_zero_attn` a zero one.

    >>> x = mg.randn(8, 5, 32)
    >>> output, weights = nn.MultiheadAttention(32, num_heads=4, batch_first=True)(x, x, x)
    >>> output.shape, weights.shape
    ((8, 5, 32), (8, 5, 5))
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.embed_dim = checks.size("embed_dim", embed_dim)
        self.num_heads = checks.size("num_heads", num_heads)
        if embed_dim % num_heads:
            raise ValueError(f"{num_heads} heads cannot share embed_dim={embed_dim} equally.")
        self.head_dim = embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else checks.size("kdim", kdim)
        self.vdim = embed_dim if vdim is None else checks.size("vdim", vdim)
        self.dropout = checks.probability("dropout", dropout)
        self.add_zero_attn, self.batch_first = add_zero_attn, batch_first

        stacked = self.kdim == self.vdim == embed_dim  # then one matrix holds all three
        for name, shape, wanted in [
            ("in_proj_weight", (3 * embed_dim, embed_dim), stacked),
            ("q_proj_weight", (embed_dim, embed_dim), not stacked),
            ("k_proj_weight", (embed_dim, self.kdim), not stacked),
            ("v_proj_weight", (embed_dim, self.vdim), not stacked),
            ("in_proj_bias", (3 * embed_dim,), bias),
            ("bias_k", (1, 1, embed_dim), add_bias_kv),
            ("bias_v", (1, 1, embed_dim), add_bias_kv),
        ]:
            self.register_parameter(
                name, zero_parameter(*shape, device=device, dtype=dtype) if wanted else None
            )
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for name, parameter in self.named_parameters():
            if name.endswith("proj_weight"):
                init.xavier_uniform_(parameter)
            elif name in ("bias_k", "bias_v"):
                init.xavier_normal_(parameter)
            elif name.endswith("bias"):
                init.zeros_(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, in the query's shape, and the weights `(N, L, S)`, averaged over the heads.

        Here True in a mask *hides* a key. `key_padding_mask` is `(N, S)`, and `attn_mask` is
        `(L, S)` or `(N * num_heads, L, S)`. `is_causal` only says that `attn_mask` is causal.
        """
        self._require_inputs(query, key, value)
        if is_causal and attn_mask is None:
            raise ValueError(
                "is_causal only describes attn_mask, so pass that too: "
                "attn_mask=mg.ones(L, L, dtype=mg.bool).triu(1)."
            )
        q, k, v = self._project([self._batch_in_front(x) for x in (query, key, value)])
        mask = self._merge_masks(q, k, key_padding_mask, attn_mask, batched=query.ndim == 3)
        k, v, mask = self._append_keys(k, v, mask)

        q, k, v = [self._split_heads(x) for x in (q, k, v)]
        attended, weights = attention(q, k, v, mask, self.dropout if self.training else 0.0)
        joined = attended.transpose(1, 2).flatten(2)
        if query.ndim == 2:
            joined, weights = joined.squeeze(0), weights.squeeze(0)
        elif not self.batch_first:
            joined = joined.transpose(0, 1)
        output = self.out_proj(joined)
        if not need_weights:
            return output, None
        return output, weights.mean(-3) if average_attn_weights else weights

    def _batch_in_front(self, x: Tensor) -> Tensor:
        if x.ndim == 2:
            return x.unsqueeze(0)
        return x if self.batch_first else x.transpose(0, 1)

    def _project(self, inputs: list[Tensor]) -> list[Tensor]:
        separate = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        weights = separate if self.in_proj_weight is None else self.in_proj_weight.chunk(3)
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        roles = zip(("queries", "keys", "values"), inputs, weights, biases, strict=True)
        return [named(role, linear(x, weight, bias)) for role, x, weight, bias in roles]

    def _split_heads(self, x: Tensor) -> Tensor:
        """`(N, L, embed_dim)` to `(N, num_heads, L, head_dim)`: the heads are one more batch."""
        return x.reshape(*x.shape[:2], self.num_heads, self.head_dim).transpose(1, 2)

    def _merge_masks(
        self, q: Tensor, k: Tensor, padding: Tensor | None, mask: Tensor | None, batched: bool
    ) -> Tensor | None:
        """Both masks in one that broadcasts to `(N, num_heads, L, S)`."""
        name, (batch, queries, _), keys = type(self).__name__, q.shape, k.shape[1]
        if mask is not None:
            per_head = getattr(mask, "ndim", None) == 3
            leading = [batch * self.num_heads] if per_head else []
            checks.require_shape(name, "attn_mask", mask, [*leading, queries, keys])
            mask = _additive("attn_mask", mask, q, blocked=True)
            mask = mask.reshape(batch, self.num_heads, queries, keys) if per_head else mask
        if padding is not None:
            checks.require_shape(
                name, "key_padding_mask", padding, [batch, keys] if batched else [keys]
            )
            padding = _additive("key_padding_mask", padding, q, blocked=True)
            mask = _plus(mask, padding.reshape(batch, 1, 1, keys))
        return mask

    def _append_keys(
        self, k: Tensor, v: Tensor, mask: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        extras = [] if self.bias_k is None else [(self.bias_k, self.bias_v)]
        if self.add_zero_attn:
            extras.append((k.new_zeros(1, 1, self.embed_dim),) * 2)
        for extra_key, extra_value in extras:
            k = cat([k, extra_key.expand(len(k), -1, -1)], dim=1)
            v = cat([v, extra_value.expand(len(v), -1, -1)], dim=1)
        return k, v, None if mask is None else pad_borders(mask, [(0, len(extras))])

    def _require_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        name = type(self).__name__
        checks.require_like(name, query, weight=self.out_proj.weight, key=key, value=value)
        batch_dim = 0 if self.batch_first else 1
        if not (
            query.ndim == key.ndim == value.ndim in (2, 3)
            and [x.shape[-1] for x in (query, key, value)] == [self.embed_dim, self.kdim, self.vdim]
            and key.shape[:-1] == value.shape[:-1]
            and (query.ndim == 2 or query.shape[batch_dim] == key.shape[batch_dim])
        ):
            queries, keys = ("N, L", "N, S") if self.batch_first else ("L, N", "S, N")
            raise ShapeError(
                f"with batch_first={self.batch_first}, {name} takes a query ({queries}, "
                f"{self.embed_dim}), a key ({keys}, {self.kdim}) and a value "
                f"({keys}, {self.vdim}), or all three without N. "
                f"It got {_all_three(query, key, value)}."
            )
