"""`DataParallel`, for scripts that wrap their model in it. minigrad computes on one device."""

from collections.abc import Sequence
from typing import Any

from minigrad.engine.tensor import Tensor
from minigrad.nn.module import Module
from minigrad.runtime.backend import DeviceLike


class DataParallel(Module):
    """Call `module` on the whole batch, which is first moved to the module's device.

    It spreads no work over GPUs, so the other options are hints that change nothing.

    >>> list(nn.DataParallel(nn.Linear(2, 1, bias=False)).state_dict())
    ['module.weight']
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        device = next((parameter.device for parameter in self.parameters()), None)

        def moved(value: Any) -> Any:
            return value.to(device) if isinstance(value, Tensor) else value

        return self.module(*map(moved, inputs), **{name: moved(x) for name, x in keywords.items()})
