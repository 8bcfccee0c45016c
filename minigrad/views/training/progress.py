"""`watch` outside a notebook: one line in the terminal."""

import sys
import textwrap
import time
from contextlib import ExitStack, redirect_stdout
from typing import Any

from minigrad.recording.training.records import PRINTED_WIDTH, SPEED, RunRecord, is_training_loss

REFRESH_SECONDS = 0.1
LOG_IT = "With gradients by hand, record it with run.log(loss=...)."


class ProgressLine:
    """Rewrites a line on a terminal. A log file gets only the summary at the end."""

    def __init__(self, record: RunRecord) -> None:
        self._record = record
        self._bar: Any = None
        self._refreshed_at = 0.0
        self._cleanup = ExitStack()
        self._printed = set(record.findings)

    def start(self) -> None:
        if not _is_terminal(sys.stderr):
            return
        from tqdm import tqdm
        from tqdm.contrib import DummyTqdmFile

        bar = tqdm(bar_format="{desc}", leave=False, dynamic_ncols=True)
        self._bar = self._cleanup.enter_context(bar)
        if _is_terminal(sys.stdout):  # what the loop prints goes above our line
            above_the_line: Any = DummyTqdmFile(sys.stdout)
            self._cleanup.enter_context(redirect_stdout(above_the_line))

    def refresh(self) -> None:
        self._print_findings()
        if self._bar is not None and time.perf_counter() - self._refreshed_at > REFRESH_SECONDS:
            self._refreshed_at = time.perf_counter()
            self._bar.set_description_str(summary(self._record))

    def stop(self) -> None:
        self._cleanup.close()
        self._bar = None
        self._print_findings()
        self._print(summary(self._record))
        if reason := why_no_loss(self._record):
            self._print(textwrap.fill(reason, PRINTED_WIDTH))

    def _print_findings(self) -> None:
        if len(self._record.findings) > len(self._printed):
            for finding in self._record.findings:
                if finding not in self._printed:
                    self._printed.add(finding)
                    self._print(str(finding))

    def _print(self, text: str) -> None:
        if self._bar is not None:
            self._bar.write(text, file=sys.stderr)
        elif sys.stderr is not None:
            print(text, file=sys.stderr)


def summary(record: RunRecord) -> str:
    """Where a run stands, such as `step 1,240 | loss 0.213 | lr 0.001 | 610 steps/s`."""
    latest = {name: series.values[-1] for name, series in record.series.items() if series.values}
    speed = latest.pop(SPEED, None)
    parts = [f"step {record.steps:,}"]
    names = sorted(latest, key=is_training_loss, reverse=True)
    parts += [f"{name} {latest[name]:.3g}" for name in names]
    if record.status not in ("running", "paused"):
        speed = record.steps / record.seconds if record.seconds else None
        parts.insert(0, f"{record.status} after {record.seconds:.1f} s")
    if speed:
        parts.append(f"{speed:,.0f} steps/s" if speed >= 100 else f"{speed:.3g} steps/s")
    return " | ".join(parts)


def why_no_loss(record: RunRecord) -> str:
    """An empty dashboard needs a reason, unless a finding gives one."""
    is_waiting = not record.steps and record.status in ("ready", "running", "paused", "failed")
    has_loss = any("loss" in name for name in record.series) and record.steps
    if is_waiting or has_loss or record.findings:
        return ""
    if record.steps:
        return f"No loss is recorded, since backward() has not reached the model. {LOG_IT}"
    if record.optimizers:
        return "Nothing was recorded, since the optimizer's step() was never called in the block."
    return (
        "Nothing was recorded: with no optimizer, a step is a call of backward() that reaches the "
        "model, and there was none. To watch gradients that you work out by hand, put them in "
        "each p.grad, let optim.SGD take the step, and give that optimizer to watch."
    )


def _is_terminal(stream: Any) -> bool:
    return stream is not None and hasattr(stream, "isatty") and stream.isatty()
