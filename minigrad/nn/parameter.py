"""`Parameter`: a tensor that a module knows to be one of its weights."""

from typing import Any, NoReturn

from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.creation import zeros
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import ShapeError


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


class UninitializedParameter(Parameter):
    """A lazy layer's parameter before its first input. It has a dtype and a device, but no shape.

    >>> nn.LazyLinear(10).weight
    <UninitializedParameter>
    """

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        self.data = zeros(0) if data is None else data
        self.requires_grad = requires_grad

    @property
    def array(self) -> NoReturn:
        raise ShapeError(
            "this parameter of a lazy layer has no shape yet. Call the model on one batch first."
        )

    @property
    def data(self) -> Tensor:
        """An empty tensor, through which `Module.to` changes the dtype and the device."""
        return Tensor._wrap(vars(self)["array"])

    @data.setter
    def data(self, new: Tensor) -> None:
        empty = new.new_zeros(0)
        vars(self).update(array=empty.array, _version=empty._version)

    dtype = property(lambda self: self.data.dtype)
    device = property(lambda self: self.data.device)

    def detach(self) -> Tensor:
        """Itself, so that a `state_dict` can list it."""
        return self

    def fill_from(self, source: Tensor) -> None:
        """Become an ordinary parameter with this memory."""
        self.__class__ = Parameter  # type: ignore[assignment]
        self.data = source.detach()

    def __repr__(self) -> str:
        return "<UninitializedParameter>"


def zero_parameter(*shape: int, device: DeviceLike, dtype: Any) -> Parameter:
    """A new parameter of zeros, for a layer's `reset_parameters` to fill."""
    return Parameter(zeros(shape, device=device, dtype=dtype))
