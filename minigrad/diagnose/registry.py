"""The detectors, by code, and which mistakes cause which."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from minigrad.recording.training.evidence.records import Evidence
from minigrad.recording.training.records import MAX_FINDINGS


@dataclass(frozen=True)
class Report:
    """A detector's result: what it saw, with numbers; where; why it matters; and the fix."""

    message: str
    where: str
    why: str
    fix: str


Check = Callable[[Evidence], Report | None]
C = TypeVar("C", bound=Check)


@dataclass(frozen=True)
class Detector:
    code: str
    check: Check
    explains: frozenset[str]
    once_per_graph: bool
    always_shown: bool


DETECTORS: dict[str, Detector] = {}


def detector(
    code: str,
    *,
    explains: Iterable[str] = (),
    once_per_graph: bool = False,
    always_shown: bool = False,
) -> Callable[[C], C]:
    """Make a function a detector, for every `mg.watch` from now on. It replaces one of that code.

    `explains` lists the codes of its symptoms. While this mistake is reported those are held back,
    or listed after it if they came first or are `always_shown`. A detector that reads only
    `evidence.graph` can ask to be called `once_per_graph`.

    >>> from minigrad import diagnose
    >>> @diagnose.detector("negative-loss")
    ... def negative_loss(evidence):
    ...     lowest = min(evidence.curve("loss").values, default=0)
    ...     if lowest < 0:
    ...         return diagnose.Report(
    ...             message=f"The loss went down to {lowest:.3g}.",
    ...             where=evidence.loop.backward_line,
    ...             why="An error cannot be below zero.",
    ...             fix="Check its sign.",
    ...         )
    >>> w = mg.ones(1, requires_grad=True)
    >>> with mg.watch([w], show=False) as run:
    ...     (-w).sum().backward()
    >>> run.findings[0].message
    'The loss went down to -1.'
    >>> diagnose.remove_detector("negative-loss")
    """
    if not isinstance(code, str):
        raise TypeError('a detector needs its code: write @detector("my-mistake").')
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", code):
        raise ValueError(
            f'a code is lower-case words with hyphens, like "my-mistake", not {code!r}.'
        )
    if code not in DETECTORS and len(DETECTORS) >= MAX_FINDINGS:
        raise ValueError(f"there can be at most {MAX_FINDINGS} detectors.")
    symptoms = frozenset([explains] if isinstance(explains, str) else explains)

    def register(check: C) -> C:
        if code in symptoms or any(code in symptoms_of(symptom) for symptom in symptoms):
            raise ValueError(f"{code} cannot explain a mistake that explains it.")
        DETECTORS[code] = Detector(code, check, symptoms, once_per_graph, always_shown)
        return check

    return register


def remove_detector(code: str) -> None:
    """Forget a detector. To switch one off for one run, use `mg.watch(..., silence=[code])`."""
    del DETECTORS[known(code)]


def codes() -> list[str]:
    """The code of every detector, in alphabetical order."""
    return sorted(DETECTORS)


def known(code: object) -> str:
    """The code itself, or an error that lists the real ones."""
    if not isinstance(code, str) or code not in DETECTORS:
        raise ValueError(f"no finding has the code {code!r}. Choose from {', '.join(codes())}.")
    return code


def symptoms_of(code: str) -> set[str]:
    """All that a mistake explains, directly or through others."""
    direct = DETECTORS[code].explains if code in DETECTORS else frozenset()
    return set(direct).union(*map(symptoms_of, direct))
