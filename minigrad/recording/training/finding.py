"""A likely mistake in a training run, as it is kept, saved and shown."""

from __future__ import annotations

from dataclasses import dataclass

MAX_FINDINGS = 200


@dataclass(frozen=True)
class Finding:
    """What was seen (`message`), in which layer or line (`where`), why it matters, and the fix.

    `code` names the kind of mistake, and `step` is the step at which it was seen.
    """

    code: str
    message: str
    where: str
    why: str
    fix: str
    step: int

    def __str__(self) -> str:
        return (
            f"! {self.code} at step {self.step:,}: {self.message}\n"
            f"  Where: {self.where}\n  Why:   {self.why}\n  Fix:   {self.fix}"
        )
