"""Apple's GPU backend, which minigrad lacks."""

__all__ = ["is_available", "is_built"]


def is_available() -> bool:
    """False: on a Mac, minigrad runs on the CPU."""
    return False


is_built = is_available
