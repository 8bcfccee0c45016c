"""Byte-level byte-pair encoding (BPE), which is how GPT-2 turns text into numbers.

The first 256 tokens are the bytes, so any text can be written. Training then makes a new token of
the commonest pair of neighbours, again and again. Encoding repeats those merges, in their order.
"""

import json
import numbers
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from minigrad.models import hub
from minigrad.runtime.errors import DTypeError
from minigrad.runtime.files import write_atomically

Pair = tuple[bytes, bytes]

# No token crosses from one word to the next. A word is an English ending, or a run of letters, of
# digits or of other signs with the space before it, or white space. GPT-2 was trained on this rule.
WORD = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
END_OF_TEXT = "<|endoftext|>"  # one token, in a vocabulary that has it

# GPT-2's files write each byte as a visible character. A space, for one, is "Ġ".
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
CHARACTERS = {byte: chr(byte) for byte in _VISIBLE}
CHARACTERS |= {byte: chr(256 + i) for i, byte in enumerate(_HIDDEN)}
BYTES = {character: byte for byte, character in CHARACTERS.items()}


class Tokenizer:
    """Text to token ids and back. Make one with `train` or `from_pretrained`.

    `tokens[i]` is the bytes of the id `i`, and `merges` lists the pairs in the order of learning.

    >>> tokenizer = mg.models.Tokenizer.train("the cat and the hat and the bat", vocab_size=260)
    >>> [tokenizer.decode(i) for i in tokenizer.encode("the rat")]
    ['the', ' ', 'r', 'at']
    """

    def __init__(self, tokens: Sequence[bytes], merges: Sequence[Pair]) -> None:
        self.tokens, self.merges = list(tokens), list(merges)
        self._ids = {token: i for i, token in enumerate(tokens)}
        self._ranks = {pair: rank for rank, pair in enumerate(merges)}

    def encode(self, text: str) -> list[int]:
        """The ids of a text's tokens."""
        if not isinstance(text, str):
            raise TypeError(f"encode takes one string, not a {type(text).__name__}.")
        end = self._ids.get(END_OF_TEXT.encode())
        ids: list[Any] = []
        known: dict[bytes, list[int]] = {}  # most words of a long text are repeats
        for part in [text] if end is None else text.split(END_OF_TEXT):
            for word in _words(part):
                if word not in known:
                    known[word] = [self._ids[token] for token in self._tokens_of(word)]
                ids += known[word]
            ids.append(end)
        return ids[:-1]

    def _tokens_of(self, word: bytes) -> list[bytes]:
        tokens = _single_bytes(word)
        while pairs := [pair for pair in pairwise(tokens) if pair in self._ranks]:
            tokens = _merged(tokens, min(pairs, key=self._ranks.__getitem__))
        return tokens

    def decode(self, ids: Any) -> str:
        """The text of one id, or of a list or tensor of them. A part of a character gives "�"."""
        listed = ids.tolist() if hasattr(ids, "tolist") else ids
        listed = listed if isinstance(listed, Iterable) else [listed]
        return b"".join(map(self._token, listed)).decode(errors="replace")

    def _token(self, id_: Any) -> bytes:
        id_ = id_.tolist() if hasattr(id_, "tolist") else id_
        if not isinstance(id_, numbers.Integral):
            raise DTypeError(
                f"decode takes one sequence of integer ids, and found a {type(id_).__name__} in "
                "it. Decode a batch row by row, and choose ids from scores with argmax."
            )
        if not 0 <= int(id_) < len(self):
            raise ValueError(f"there is no id {id_}: the vocabulary has 0 to {len(self) - 1}.")
        return self.tokens[int(id_)]

    @classmethod
    def train(cls, text: str, vocab_size: int) -> Self:
        """Learn merges until there are `vocab_size` tokens, or every word is one token.

        Of pairs that are equally common, the one that was counted first wins.
        """
        if vocab_size < 256:
            raise ValueError(f"vocab_size counts the 256 bytes, so it cannot be {vocab_size}.")
        repeats = Counter(_words(text))
        spellings = {word: _single_bytes(word) for word in repeats}
        counts: Counter[Pair] = Counter()
        # With this index, a merge need count again only the words that it changes.
        words_with: dict[Pair, dict[bytes, None]] = defaultdict(dict)

        def count(word: bytes, sign: int) -> None:
            for pair in pairwise(spellings[word]):
                counts[pair] += sign * repeats[word]
                words_with[pair][word] = None

        for word in repeats:
            count(word, +1)
        tokens, merges = dict.fromkeys(_single_bytes(bytes(range(256)))), []
        while len(tokens) < vocab_size and any(counts.values()):
            pair = max(counts, key=counts.__getitem__)
            merges.append(pair)
            tokens[b"".join(pair)] = None
            for word in list(words_with[pair]):
                count(word, -1)
                spellings[word] = _merged(spellings[word], pair)
                count(word, +1)
        return cls(list(tokens), merges)

    @classmethod
    def from_pretrained(cls, name_or_folder: str | os.PathLike[str]) -> Self:
        """The tokenizer of "gpt2", or of a folder that holds `vocab.json` and `merges.txt`."""
        ids = hub.read_json(name_or_folder, "vocab.json")
        lines = hub.read_text(name_or_folder, "merges.txt").splitlines()
        try:
            if sorted(ids.values()) != list(range(len(ids))):
                raise ValueError("the ids do not count from 0")
            tokens = [_read(token) for token in sorted(ids, key=ids.__getitem__)]
            pairs = [line.split() for line in lines if not line.startswith("#version")]
            merges = [(_read(left), _read(right)) for left, right in filter(None, pairs)]
            made = {*_single_bytes(bytes(range(256))), *map(b"".join, merges)}
            if odd := made ^ (set(tokens) - {END_OF_TEXT.encode()}):
                raise ValueError(f"only one of them has the token {min(odd)!r}")
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"vocab.json and merges.txt of {name_or_folder} are damaged, or are not "
                f"byte-level BPE in GPT-2's form ({error}). Copy both again."
            ) from None
        return cls(tokens, merges)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write `vocab.json` and `merges.txt`, which Hugging Face's libraries read too."""
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        ids = {_written(token): i for i, token in enumerate(self.tokens)}
        lines = "".join(f"{_written(left)} {_written(right)}\n" for left, right in self.merges)
        write_atomically(folder / "vocab.json", json.dumps(ids).encode())
        write_atomically(folder / "merges.txt", f"#version: 0.2\n{lines}".encode())

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"Tokenizer({len(self):,} tokens)"


def _words(text: str) -> list[bytes]:
    import regex  # Python's `re` has no \p{L}, for a letter in any script

    return [word.encode() for word in regex.findall(WORD, text)]


def _single_bytes(word: bytes) -> list[bytes]:
    return [bytes([byte]) for byte in word]


def _merged(tokens: list[bytes], pair: Pair) -> list[bytes]:
    """Join the pair wherever it stands, from left to right."""
    result: list[bytes] = []
    for token in tokens:
        if result and (result[-1], token) == pair:
            result[-1] += token
        else:
            result.append(token)
    return result


def _read(written: str) -> bytes:
    return bytes(BYTES[character] for character in written)


def _written(token: bytes) -> str:
    return "".join(CHARACTERS[byte] for byte in token)
