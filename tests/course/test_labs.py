import re
from collections import Counter

import pytest

from minigrad import course, diagnose
from minigrad.course import debugging
from minigrad.course.labs import dense, recurrent
from minigrad.course.verifying import answer_from
from tests.course.lab_sweep import CLASS, MENDS, mended, student_with

LABS = pytest.mark.parametrize("lab", [dense, recurrent], ids=lambda lab: lab.id)
BUGS = [
    pytest.param(lab, bug, id=f"{lab.id}-{bug.name}")
    for lab in (dense, recurrent)
    for bug in lab.bugs
]


def check(lab, source):
    return lab.check(answer_from(lab, source), seed=0)


@LABS
def test_a_class_gets_every_bug_and_an_id_keeps_its_own(lab):
    counts = Counter(lab.bug_of(student) for student in CLASS)
    assert len(counts) == len(lab.bugs) >= 8
    assert max(counts.values()) < 2 * len(CLASS) / len(lab.bugs)
    assert all(lab.bug_of(f" {student.upper()} ") == lab.bug_of(student) for student in CLASS)


@pytest.mark.parametrize(("lab", "bug"), BUGS)
def test_every_bug_costs_all_points_even_if_it_is_named(lab, bug):
    program = lab.program(student_with(lab, bug.name))
    assert bug.name not in program
    result = check(lab, program.replace('diagnosis = ""', f'diagnosis = "{bug.name}"'))
    assert (result.status, result.score) == ("failed", 0)
    assert result.summary.endswith("still has its bug." if bug.finding else "short of 75%.")


@LABS
def test_the_starter_scores_nothing_and_the_solution_all(lab):
    assert check(lab, lab.starter).status == "untouched"
    result = check(lab, lab.solved)
    assert (result.status, result.score) == ("passed", 3)
    assert "student-01" in result.summary


def test_a_mend_of_ones_own_earns_two_thirds_repeatably():
    program = dense.program(student_with(dense, "sorted-batches"))
    program = program.replace("mg.arange(len(labels))", "mg.tensor(np.random.permutation(2000))")
    result = check(dense, program)
    assert result.score == 2
    assert check(dense, program) == result


def test_working_round_a_bug_does_not_mend_it():
    program = dense.program(student_with(dense, "double-softmax"))
    program = program.replace("optim.SGD(", "optim.Adam(").replace("0.1, momentum=0.5", "0.003")
    result = check(dense, program)
    assert result.score == 0
    assert result.summary.endswith("still has its bug.")


def test_a_program_that_raises_gets_its_line():
    result = check(dense, dense.solved.replace("nn.Linear(64, 10)", "nn.Linear(46, 10)"))
    assert result.status == "error"
    assert result.failure.line.endswith("return self.fc3(x)")


def test_investigating_keeps_the_findings_back_until_asked(capsys, monkeypatch):
    monkeypatch.setattr(debugging, "MAX_FITS", 1)
    program = course.lab("dense_lab", student_with(dense, "stale-gradients"))
    assert "class DenseReader" in capsys.readouterr().out
    assert course.investigate(program).run.findings == []
    trial = course.investigate(program, findings=True)
    assert trial.run.findings[0].code == "missing-zero-grad"
    assert trial.loss().requires_grad


def test_every_bug_has_three_mends():
    for lab in (dense, recurrent):
        assert all(len(set(mended(lab, bug))) == 3 for bug in lab.bugs)
    assert sum(map(len, MENDS.values())) == len(BUGS)


@pytest.mark.parametrize(
    ("lab", "name", "mend"),
    [
        (dense, "rate-too-low", "lr=0.01"),
        (dense, "identical-units", "std=0.01"),
        (dense, "unscaled-input", "127.5"),
        (dense, "cut-graph", "self.fc2(x.clone())"),
        (recurrent, "saturated-state", "std=0.01"),
        (recurrent, "sorted-batches", "np.random"),
    ],
    ids=lambda value: getattr(value, "id", value),
)
def test_a_sensible_mend_passes_with_a_margin(lab, name, mend, monkeypatch):
    """A slice of `python -m tests.course.lab_sweep`."""
    bug = next(bug for bug in lab.bugs if bug.name == name)
    (program,) = (program for program in mended(lab, bug) if mend in program)
    monkeypatch.setattr(debugging, "TRAINING_SEED", len(name))
    result = check(lab, program)
    assert result.score == 3
    assert float(re.search(r"([\d.]+)%", result.summary)[1]) > 79


def test_the_notebook_and_the_marking_train_alike():
    program = dense.program("s1012").replace("flatten(pixels,", "flatten(pixels / 127.5 - 1,")
    answer = answer_from(dense, program.replace('diagnosis = ""', 'diagnosis = "unscaled-input"'))
    results = [dense.check(answer, seed) for seed in (None, None, 0, 1)]
    assert {(result.score, result.summary) for result in results} == {(3, results[0].summary)}


def test_a_long_training_ends_once_it_has_learned_and_so_fits_markings_limit():
    program = dense.solved.replace("range(3)", "range(1000)")
    trial = course.investigate(answer_from(dense, program))
    assert trial.accuracy > 0.8 and len(trial.run.history["loss"]) < 250
    assert check(dense, program).score == 3


def test_a_progress_bar_does_not_reach_stderr_where_nbgrader_would_give_0(capsys):
    program = "from tqdm import tqdm\n" + dense.solved.replace("in range(3)", "in tqdm(range(3))")
    assert course.mark(dense, answer_from(dense, program)) == 3
    assert capsys.readouterr().err == ""


def test_a_changed_id_says_how_to_get_its_program():
    assert 'DenseReader = course.lab("dense_lab", student="...")' in dense.solved
    result = check(dense, dense.solved.replace('"student-01"', '"student-02"'))
    assert (result.status, result.score) == ("error", 0)
    again = re.search("`(.*)`", result.summary)[1]
    assert answer_from(dense, again).student == "student-02"


FIRST_FINDING = {
    "rate-too-high": "lr-too-high",
    "rate-too-low": "lr-too-low",
    "dead-units": "dead-units",
    "forgotten-state": "no-memory",
    "wrong-time-step": "no-memory",
    "mixed-batch": "batch-mixing",
    "saturated-state": "large-recurrent-weights",
    "no-update": "missing-backward",
}


@pytest.mark.parametrize(("lab", "bug"), BUGS)
def test_each_hint_points_to_something_on_the_screen(lab, bug, monkeypatch):
    monkeypatch.setattr(debugging, "MAX_FITS", 1 + (bug.name == "rate-too-low"))
    codes = diagnose.codes()
    run = course.investigate(answer_from(lab, lab.program(student_with(lab, bug.name))), True).run
    assert run.findings[0].code == (bug.finding or FIRST_FINDING[bug.name])
    assert diagnose.codes() == codes

    record, hints = run.record, " ".join(lab.hints)
    sample = record.samples[-1]
    panels = {"Gradient flow": sample.sizes, "Layers": sample.activations, "Graph": record.graphs}
    assert set(re.findall(r"In ([A-Z][a-z ]+),", hints)) == panels.keys()
    assert all(panels.values()) and run.history["loss"]
    assert set(re.findall(r"`(\w+\.\w+)`", hints)) <= sample.sizes.keys()
    assert "time step" not in hints  # that chart is empty where no state is handed on
    assert lab is dense or "cell" in sample.activations


def test_a_healthy_program_gets_no_finding():
    for lab in (dense, recurrent):
        assert course.investigate(answer_from(lab, lab.solved), findings=True).run.findings == []
