"""The default generator, with the names of `torch.random`."""

from minigrad.ops.random import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from minigrad.runtime import pytorch_names

__all__ = ["get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]

__getattr__ = pytorch_names.module_getattr("torch.random")
