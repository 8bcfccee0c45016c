"""Look inside a computation: its cost, its ops, its layers. Each works through an `Observer`."""

from minigrad.views.inspection.model_summary import summary
from minigrad.views.inspection.op_log import log_ops
from minigrad.views.inspection.profiler import profile

__all__ = ["log_ops", "profile", "summary"]
