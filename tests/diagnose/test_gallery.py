"""The quick part of the gallery: one seed, and fewer steps. `python -m gallery` runs all of it."""

import re
from collections import Counter
from pathlib import Path

import pytest

from gallery import PROGRAMS, kit
from minigrad import diagnose

BROKEN = [name for name, program in PROGRAMS.items() if program.code]
HEALTHY = [name for name, program in PROGRAMS.items() if not program.code]
SLOW_REPEATS = {"zeroed_once_an_epoch", "deep_with_tiny_weights", "layer_never_called"}
STEPS_NEEDED = {"vanishing-gradient": 255, "overfitting": 180, "lr-too-low": 135, "wrong-mode": 135}
STEPS_NEEDED["deep_relus_with_small_weights"] = 140
STEPS_NEEDED |= dict.fromkeys(["future-leak", "target-is-input", "wrong-loss-input"], 6)
STEPS_NEEDED |= dict.fromkeys(["clipped-logits", "constant-loss", "detached-loss"], 10)


@pytest.mark.parametrize("name", [name for name in BROKEN if name not in SLOW_REPEATS])
def test_a_broken_program_gets_its_finding_first(name, monkeypatch):
    program = PROGRAMS[name]
    monkeypatch.setattr(kit, "STEPS", STEPS_NEEDED.get(name, STEPS_NEEDED.get(program.code, 65)))
    run = program.run(seed=0)
    assert [finding.code for finding in run.findings] in (
        [program.code],
        [program.code, "non-finite"],
    )
    finding = run.findings[0]
    assert all([finding.message, finding.where, finding.why, finding.fix])
    assert finding.step <= run.steps


@pytest.mark.parametrize("name", [name for name in HEALTHY if PROGRAMS[name].file != "mixed"])
def test_a_healthy_program_gets_none(name, monkeypatch):
    is_tricky = PROGRAMS[name].file == "healthy_tricks"  # these must outlast lr-too-low's wait
    monkeypatch.setattr(kit, "STEPS", 140 if is_tricky else 50)
    run = PROGRAMS[name].run(seed=0)
    assert run.status == "finished" and run.steps >= 20
    assert run.findings == []


def test_every_code_has_two_programs_and_an_entry_in_the_manual():
    counts = Counter(PROGRAMS[name].code for name in BROKEN)
    assert sorted(counts) == diagnose.codes()
    assert min(counts.values()) >= 2 and len(HEALTHY) >= 25
    objectives = Counter(x.code for x in PROGRAMS.values() if x.file == "broken_objective")
    assert len(objectives) == 9 and min(objectives.values()) >= 3
    manual = (Path(__file__).parents[2] / "docs" / "findings.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^### `(.+)`$", manual, re.MULTILINE)) == diagnose.codes()
