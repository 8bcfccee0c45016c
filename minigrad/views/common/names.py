"""Make any name fit to be drawn."""


def printable(text: str) -> str:
    """One line with no control characters, which SVG cannot hold even in escaped form."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
