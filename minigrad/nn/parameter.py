"""`Parameter`: a tensor that a module knows to be one of its weights."""

from typing import Any

from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.creation import zeros
from minigrad.runtime.backend import DeviceLike


class Parameter(Tensor):
    """A tensor that requires grad, and that `parameters()` lists once a module holds it.

    It shares its memory with `data`.

    >>> nn.Parameter(mg.ones(2))
    Parameter containing:
    tensor([1., 1.], requires_grad=True)
    """

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        data = zeros(0) if data is None else data
        require_tensor("Parameter", data)
        self.array, self._version = data.array, data._version
        self.requires_grad = requires_grad

    def __getstate__(self) -> dict[str, Any]:
        """A copy of a model starts without gradients."""
        return super().__getstate__() | {"_grad": None}

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


def zero_parameter(*shape: int, device: DeviceLike, dtype: Any) -> Parameter:
    """A new parameter of zeros, for a layer's `reset_parameters` to fill."""
    return Parameter(zeros(shape, device=device, dtype=dtype))
