"""Text as numbers, one for each character."""

import numbers
from collections.abc import Iterable

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import from_numpy
from minigrad.runtime.errors import DTypeError, ShapeError


class CharVocabulary:
    """Number the distinct characters of a text, or of several, in sorted order.

    `characters` is the string of them all: character `i` has the id `i`. To keep a vocabulary,
    save that string and make the vocabulary from it again.

    >>> vocabulary = mg.datasets.CharVocabulary("banana")
    >>> vocabulary.characters, vocabulary.encode("nab"), vocabulary.decode([1, 0, 0])
    ('abn', tensor([2, 0, 1]), 'baa')
    """

    def __init__(self, text: str | Iterable[str]) -> None:
        self.characters = "".join(sorted(set("".join(text))))
        if not self.characters:
            raise ValueError("a vocabulary needs a text with at least one character.")
        self._ids = {character: i for i, character in enumerate(self.characters)}

    def encode(self, text: str) -> Tensor:
        """The id of each character, as an int64 tensor."""
        if not isinstance(text, str):
            raise TypeError(f"encode takes one string, not a {type(text).__name__}.")
        try:
            return from_numpy(np.fromiter(map(self._ids.__getitem__, text), np.int64, len(text)))
        except KeyError as error:
            unknown = error.args[0]
            raise ValueError(
                f"{unknown!r} (U+{ord(unknown):04X}, at position {text.index(unknown)}) is not in "
                f"the vocabulary, so a model has never seen it. Use only {self._shown()}."
            ) from None

    def decode(self, ids: Tensor | Iterable[int | Tensor] | int) -> str:
        """The text for one id or a sequence of them: a tensor on any device, an array or a list."""
        listed = ids.tolist() if hasattr(ids, "tolist") else ids
        return "".join(map(self._character, listed if isinstance(listed, Iterable) else [listed]))

    def _character(self, id_: object) -> str:
        if isinstance(id_, Tensor) and id_.numel() == 1:
            id_ = id_.item()
        if isinstance(id_, Tensor | list):
            raise ShapeError("decode takes one sequence. For a batch, decode each row.")
        if not isinstance(id_, numbers.Integral):
            raise DTypeError(
                f"decode takes integer ids, not {id_!r}. "
                "From a model's scores, choose ids with argmax or mg.multinomial."
            )
        if not 0 <= int(id_) < len(self):
            raise ValueError(f"there is no id {id_}: the vocabulary has 0 to {len(self) - 1}.")
        return self.characters[int(id_)]

    def _shown(self) -> str:
        return repr(self.characters[:100]) + ("..." if len(self) > 100 else "")

    def __len__(self) -> int:
        return len(self.characters)

    def __contains__(self, character: object) -> bool:
        return character in self._ids

    def __repr__(self) -> str:
        return f"CharVocabulary({self._shown()})"
