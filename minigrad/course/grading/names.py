"""People's names as file names spell them, and the other words that file names have."""

import re
import unicodedata
from typing import NamedTuple

from minigrad.course.lessons import LESSONS

# Letters that Unicode does not take apart into a plain one and an accent.
PLAIN = str.maketrans({"ı": "i", "ł": "l", "đ": "d", "ð": "d", "ø": "o", "æ": "ae", "œ": "oe"})
SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
ACCENTS = re.compile("[\u0300-\u036f\u200c\u200d]")  # the marks of Hindi or Thai are letters

# In English, German, French and Spanish, as `simplified` spells them.
ABOUT_THE_WORK = (
    frozenset(
        """
    assignment exercise exercises ex homework hw lab lesson notebook problem set ps pset sheet task
    week wk submission solution solutions answers work final draft new latest updated fixed copy v
    version late untitled minigrad group tutorial section
    abgabe aufgabe aufgaben blatt hausaufgabe losung loesung ubung uebung ubungsblatt uebungsblatt
    woche neu kopie gruppe
    devoir exercice exercices feuille rendu semaine tp td copie groupe
    ejercicio ejercicios entrega hoja practica semana tarea copia grupo
    """.split()  # noqa: SIM905
    )
    | {word for lesson in LESSONS for word in lesson.split("_")[1:]}
)
WITH_A_PARTNER = frozenset(
    {"with", "and", "partner", "w", "mit", "und", "avec", "et", "con", "y", "&", "+"}
)


class Word(NamedTuple):
    text: str  # simplified
    is_glued: bool  # to the word before it, as in `anna1001` and `AnnaSilva`


def words_of(text: str) -> list[Word]:
    """Words end at a space or a sign, between letters and digits, and before a capital."""
    words: list[Word] = []
    before = ""
    for letter in ACCENTS.sub("", unicodedata.normalize("NFKD", text)):
        kind, plain = unicodedata.category(letter)[0], letter.casefold().translate(PLAIN)
        if kind not in "LMN":
            words += [Word(letter, False)] * (letter in WITH_A_PARTNER)
            before = ""
            continue
        turns = before.isdigit() != letter.isdigit() or (before.islower() and letter.isupper())
        if before and not turns:
            words[-1] = Word(words[-1].text + plain, words[-1].is_glued)
        else:
            words.append(Word(plain, bool(before)))
        before = letter
    return words


def joined(words: list[Word]) -> str:
    return re.sub(r"(?<=\d) (?=\d)", ".", " ".join(word.text for word in words)).replace(" ", "")


def simplified(text: str) -> str:
    """Without case, accents, spaces and signs, which file names lose.

    >>> simplified("Étudiant-07"), simplified("student-1_1")
    ('etudiant07', 'student1.1')
    """
    return joined(words_of(text))


def spellings(name: str) -> list[str]:
    """Müller may write Mueller."""
    return [name, unicodedata.normalize("NFC", name).lower().translate(SPELT_OUT)]


def whole_names(name: str) -> set[str]:
    """A name may begin at any of its words, since systems differ on where the last name goes."""
    found = set()
    for spelling in spellings(name):
        words = spelling.replace(",", " ").split()
        found |= {simplified(" ".join(words[i:] + words[:i])) for i in range(len(words))}
    return found - {""}


def is_about_the_work(text: str) -> bool:
    return all(word.text in ABOUT_THE_WORK or word.text.isdigit() for word in words_of(text))
