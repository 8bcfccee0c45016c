"""Faster arithmetic for some definitions, by device. None of it is needed to understand them."""
