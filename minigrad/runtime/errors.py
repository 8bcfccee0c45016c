"""The errors that minigrad raises.

Each is a `RuntimeError`, as in PyTorch, so code that catches PyTorch's errors catches ours.
"""


class MinigradError(RuntimeError):
    """The base of the errors below."""


class ShapeError(MinigradError, ValueError):
    """Shapes do not fit the operation, or each other."""


class DTypeError(MinigradError, TypeError):
    """An operand has the wrong type of element, or is no tensor at all."""


class DeviceError(MinigradError):
    """Tensors are on different devices, or a device cannot be used."""


class OutOfMemoryError(DeviceError):
    """The GPU has no room for another array."""


class GraphError(MinigradError):
    """The computation graph cannot give the gradient, or a write would corrupt it."""


class AnomalyError(MinigradError):
    """`detect_anomaly` saw an op make a NaN or an infinity."""
