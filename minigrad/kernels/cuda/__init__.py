"""Kernels for NVIDIA GPUs. A definition that has none here runs as it is, on CuPy."""
