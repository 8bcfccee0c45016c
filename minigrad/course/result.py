"""The result of a check: plain data, which a notebook shows and a grader stores."""

from __future__ import annotations

import dataclasses
import json
from typing import Any, Literal, TypeAlias

import msgspec

from minigrad.course import feedback, style
from minigrad.course.feedback import COLORS, SIGNS, Diagnosis, Failure

Status: TypeAlias = Literal["passed", "failed", "error", "forbidden", "untouched"]


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """What a check found. It is true if the answer passed."""

    exercise: str
    title: str
    status: Status
    score: float
    max_score: float
    seed: int
    version: str
    summary: str
    misconceptions: tuple[Diagnosis, ...] = ()
    failure: Failure | None = None

    @property
    def passed(self) -> bool:
        """Whether the answer was right on every case."""
        return self.status == "passed"

    @property
    def feedback(self) -> str:
        """The gist, on one line."""
        pieces = [self.summary, *(known.message for known in self.misconceptions)]
        if failure := self.failure:
            where = f" ({failure.line})" if failure.line else ""
            wrong = [part.name for part in failure.comparisons if part.name and not part.is_right]
            if failure.error:
                pieces.append(failure.error + where)
            elif failure.complaint:
                pieces.append(f"{failure.complaint[:1].upper()}{failure.complaint[1:]}.")
            elif wrong:
                pieces.append(f"Wrong: {', '.join(wrong)}.")
        return " ".join(" ".join(pieces).split())

    def text(self) -> str:
        """The whole feedback as plain text."""
        body = feedback.as_text(self.summary, self.misconceptions, self.failure)
        return f"{self.title}: {self.status}, {self._points()}\n{body}".rstrip()

    def html(self) -> str:
        """The whole feedback as HTML that needs no style sheet."""
        body = feedback.as_html(self.summary, self.misconceptions, self.failure)
        outcome = outcome_of(self)
        return style.card(COLORS[outcome], f"{SIGNS[outcome]} {self.title}", self._points(), body)

    def _points(self) -> str:
        return f"{self.score:g} of {style.plural(self.max_score, 'point')}"

    def to_dict(self) -> dict[str, Any]:
        """As JSON holds it."""
        return json.loads(json.dumps(vars(self)))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Result:
        """The reverse of `to_dict`."""
        return msgspec.convert(data, cls)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()


def outcome_of(result: Result) -> str:
    if result.status == "untouched":
        return "blank"
    return "right" if result.passed else "partly" if result.score else "wrong"
