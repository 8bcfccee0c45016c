"""Faster arithmetic for some definitions, by device. None of it is needed to understand them.

A kernel takes arrays and gives arrays. That of a fused op returns `(out, vjp)`, where
`vjp(g, names)` gives the gradients of at least the inputs with these names. It may be called more
than once, and must not read `out`, which the user may change. `engine/dispatch.py` finds kernels.
"""
