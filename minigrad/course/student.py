"""The three calls that a student makes: `check`, `hint` and `progress`."""

import dataclasses
import time
from typing import Any

from minigrad.course import logbook, style
from minigrad.course.exercise import Exercise
from minigrad.course.grading.process import Limits
from minigrad.course.registry import find, is_marking, known
from minigrad.course.result import Result

NOTHING = style.Page("", "")


def check(exercise: str | Exercise, answer: Any) -> Result:
    """Try your answer on fresh random inputs, and note the result in your progress."""
    if is_marking():
        return Result(str(exercise), "", "untouched", 0, 0, 0, "", "Not checked while marking.")
    exercise = find(exercise)
    start, result = time.thread_time(), exercise.check(answer)
    # Half, since the teacher's machine may be slower.
    if result.score and (seconds := time.thread_time() - start) > Limits.seconds / 2:
        slow = f"It took {seconds:.0f} s, and marking may stop it after {Limits.seconds:g} s."
        result = dataclasses.replace(result, summary=f"{result.summary} {slow} Make it faster.")
    if result.status != "untouched":
        saved = logbook.Progress()
        entry = saved.of(exercise)
        entry.attempts += 1
        entry.best = max(entry.best, result.score)
        saved.save()
    return result


def hint(exercise: str | Exercise) -> style.Page:
    """Show one more hint than last time."""
    if is_marking():
        return NOTHING
    exercise = find(exercise)
    if not exercise.hints:
        return style.note(exercise.title, "This exercise has no hints.")
    saved = logbook.Progress()
    entry = saved.of(exercise)
    # Counted here too, so that hints go on where the file cannot be written.
    exercise.hints_shown = min(max(entry.hints, exercise.hints_shown) + 1, len(exercise.hints))
    entry.hints = exercise.hints_shown
    saved.save()

    hints = list(enumerate(exercise.hints[: entry.hints], 1))
    count = f"hint {entry.hints} of {len(exercise.hints)}"
    more = "Run this again for the next." if entry.hints < len(exercise.hints) else "That is all."
    body = "".join(
        f'<div style="margin:4px 0"><b>{n}.</b> {style.prose(x)}</div>' for n, x in hints
    )
    return style.Page(
        "\n".join([f"{exercise.title}: {count}", *(f"{n}. {text}" for n, text in hints), more]),
        style.card(style.BLUE, exercise.title, count, body + style.quiet(more)),
    )


def progress() -> style.Page:
    """Show your best result for each exercise, lesson by lesson."""
    return NOTHING if is_marking() else logbook.view(known().values())
