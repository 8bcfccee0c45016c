"""What a run does with findings: order, silence, printing, saving, and detectors of one's own."""

import gc
import weakref

import numpy as np
import pytest

import minigrad as mg
from gallery import PROGRAMS, kit
from minigrad import diagnose, nn, optim
from minigrad.nn import functional as F
from minigrad.recording.training.evidence import checkups
from minigrad.recording.training.guard import ProbeWarning
from minigrad.runtime.observers import state
from tests.support.watched import Task, cnn, lstm, mlp

REPORT = diagnose.Report("message", "where", "why", "fix")


@pytest.fixture
def registry(monkeypatch):
    before = dict(diagnose.registry.DETECTORS)
    yield
    diagnose.registry.DETECTORS.clear()
    diagnose.registry.DETECTORS.update(before)


def codes(run):
    return [finding.code for finding in run.findings]


def never_zeroed(steps=12, device="cpu", **options):
    task = Task(device=device)
    with mg.watch(task.model, task.optimizer, **{"show": False} | options) as run:
        for _ in range(steps):
            task.loss().backward()
            task.optimizer.step()
    return run


def test_a_finding_names_the_line_and_the_fix():
    (finding,) = never_zeroed().findings
    assert (finding.code, finding.step) == ("missing-zero-grad", 4)
    assert finding.where.startswith("test_findings.py, line ")
    assert finding.where.endswith(": task.loss().backward()")
    assert "optimizer.zero_grad()" in finding.fix


def test_a_printed_finding_is_wrapped_between_words():
    (finding,) = never_zeroed().findings
    assert max(map(len, str(finding).splitlines())) <= 72 < len(finding.why)
    words = " ".join(str(finding).split())
    assert all(text in words for text in (finding.message, finding.where, finding.why, finding.fix))


def test_an_update_that_rounds_to_nothing_is_said_in_words():
    (finding,) = Task(optimizer=optim.SGD, lr=1e-20).run(140, every=None).findings
    assert finding.message.endswith("An update is too small to change any weight at all.")


def test_a_script_prints_it_once(capsys):
    run = never_zeroed(steps=60, show=True)
    assert capsys.readouterr().err.count(str(run.findings[0])) == 1


def test_it_is_saved_and_loaded(tmp_path):
    run = never_zeroed()
    run.save(tmp_path / "run.json")
    assert mg.load_run(tmp_path / "run.json").findings == run.findings != []


@pytest.mark.parametrize("silence", [["missing-zero-grad"], "missing-zero-grad"])
def test_silence(silence):
    assert never_zeroed(silence=silence).findings == []


def test_silencing_an_unknown_code_lists_the_real_ones():
    with pytest.raises(ValueError, match=r"'missing_zero_grad'.*missing-zero-grad"):
        never_zeroed(silence=["missing_zero_grad"])
    with pytest.raises(TypeError, match="silence takes codes"):
        never_zeroed(silence=True)


def test_a_cause_holds_its_symptom_back(monkeypatch):
    monkeypatch.setattr(kit, "STEPS", 5)
    program = PROGRAMS["pixels_up_to_255"]
    assert codes(program.run(0)) == ["unscaled-input"]
    monkeypatch.delitem(diagnose.registry.DETECTORS, "unscaled-input")
    assert codes(program.run(0))[0] == "overconfident-start"


def test_a_late_cause_is_listed_before_its_symptom(registry):
    diagnose.detector("unrelated")(lambda evidence: REPORT)
    diagnose.detector("symptom")(lambda evidence: REPORT)
    diagnose.detector("between", explains=["symptom"])(lambda e: REPORT if e.step > 8 else None)
    diagnose.detector("cause", explains=["between"])(lambda e: REPORT if e.step > 3 else None)
    run = Task().run(15)
    assert [(f.code, f.step) for f in run.findings] == [
        ("unrelated", 1),
        ("cause", 4),
        ("symptom", 1),
    ]


def test_bad_detectors_are_refused(registry):
    with pytest.raises(TypeError, match="needs its code"):
        diagnose.detector(lambda evidence: None)
    with pytest.raises(ValueError, match="hyphens"):
        diagnose.detector("My Mistake")
    with pytest.raises(ValueError, match="explains it"):
        diagnose.detector("dead-units", explains=["lr-too-high"])(lambda evidence: None)


@pytest.mark.parametrize("check", [lambda evidence: 1 / 0, lambda evidence: "text"])
def test_a_failing_detector_is_switched_off_and_the_others_go_on(registry, check):
    diagnose.detector("mine")(check)
    with pytest.warns(ProbeWarning, match="detector mine failed") as caught:
        run = never_zeroed()
    assert len(caught) == 1 and run.steps == 12 and codes(run) == ["missing-zero-grad"]


def test_a_failure_in_gathering_does_not_end_the_training(monkeypatch):
    monkeypatch.setattr(checkups, "CheckupProbe", None)
    with pytest.warns(ProbeWarning, match="search for mistakes failed") as caught:
        run = never_zeroed()
    assert len(caught) == 1 and run.steps == 12 and state.observers == ()


@pytest.mark.parametrize("make", [mlp, cnn, lstm])
def test_evidence_holds_no_tensor_and_no_array(registry, make):
    seen = []
    diagnose.detector("spy")(seen.append)
    Task(make).run(3)
    unexplored, visited = [seen[-1]], set()
    while unexplored:
        thing = unexplored.pop()
        assert not isinstance(thing, mg.Tensor | nn.Module | np.ndarray | mg.engine.graph.Node)
        if id(thing) not in visited and not isinstance(thing, type):
            visited.add(id(thing))
            unexplored += gc.get_referents(thing)
    assert len(seen[-1].checkups) == 3 and len(seen[-1].graph.operations) > 10


def test_a_checkup_has_the_true_numbers(registry):
    seen = []
    diagnose.detector("spy")(seen.append)
    w = mg.tensor([[3.0], [4.0]], requires_grad=True)
    x, y = mg.eye(2), mg.tensor([[1.0], [-1.0]])
    optimizer = optim.SGD([w], lr=0.1)
    with mg.watch({"w": w}, optimizer, show=False):
        kit.step(optimizer, F.mse_loss(x @ w, y))
    (checkup,) = seen[-1].checkups
    numbers = checkup.parameters["w"]  # the errors are 2 and 5, and so is the gradient
    assert (checkup.step, checkup.loss) == (1, 14.5)
    assert (checkup.fit.loss, checkup.fit.blind) == pytest.approx((14.5, 1.0))
    assert (numbers.weight, numbers.gradient) == pytest.approx((12.5**0.5, 14.5**0.5))
    assert numbers.update == pytest.approx(0.1 * 14.5**0.5)


def test_checkups_go_by_steps_and_not_by_the_clock(registry):
    steps = []
    diagnose.detector("spy")(lambda evidence: steps.append(evidence.step))
    Task().run(100)
    assert steps == [1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 63, 94, 100]


@pytest.mark.parametrize("make", [mlp, lstm])
@pytest.mark.parametrize("has_optimizer", [True, False])
def test_a_checkup_is_the_same_whether_or_not_its_step_is_sampled(registry, make, has_optimizer):
    def checkups_with(every):
        task = Task(make)
        with mg.watch(
            task.model, task.optimizer if has_optimizer else None, show=False, every=every
        ):
            for _ in range(8):
                task.optimizer.zero_grad()
                for _ in range(3):
                    task.loss().backward()
                nn.utils.clip_grad_norm_(task.model.parameters(), 0.01)
                task.optimizer.step()
        return seen[-1].checkups

    seen = []
    diagnose.detector("spy")(seen.append)
    assert checkups_with(every=1) == checkups_with(every=1000) != []


def test_a_mistake_that_begins_late_is_found():
    w = mg.ones(1, requires_grad=True)
    optimizer = optim.SGD([w], lr=1e-4)
    with mg.watch([w], optimizer, show=False) as run:
        for step in range(2000):
            if step < 1200:
                optimizer.zero_grad()
            (w * w).sum().backward()
            optimizer.step()
    assert codes(run) == ["missing-zero-grad"] and 1200 < run.findings[0].step <= 1800


def test_no_old_graph_is_kept():
    task = Task()
    with task.watch():
        first = weakref.ref(task.step().node)
        task.step()
        task.step()
        assert first() is None


@pytest.mark.parametrize(
    "name",
    [
        "never_zeroed",
        "never_steps",
        "unused_branch_of_where",
        "softmax_by_hand_overflows",
        "pixels_up_to_255",
        "digits_sorted_by_label",
        "positives_after_negatives",
        "negative_filters",
        "constant_weights",
        "unit_normal_weights",
        "regression_diverges",
        "input_viewed_as_time_first",
        "small_cnn_with_adadelta",
        "nll_loss_on_raw_scores",
        "adam_told_to_maximize",
        "negated_squared_error",
        "bidirectional_language_model_with_time_first",
        "one_hot_rnn_on_unshifted_targets",
    ],
)
def test_a_gpu_gets_the_same_findings(name, cuda, monkeypatch):
    def watch_on_gpu(model, optimizer):
        model.to(cuda)
        return kit_watch(model, optimizer)

    def on_gpu(make_batches):
        return lambda data, *sizes, **steps: make_batches([x.to(cuda) for x in data], *sizes)

    monkeypatch.setattr(kit, "STEPS", 20)
    program, kit_watch = PROGRAMS[name], kit.watch
    expected = codes(program.run(0))
    for namespace in (vars(kit), program.function.__globals__):
        monkeypatch.setitem(namespace, "watch", watch_on_gpu)
        for maker in {"batches", "in_order"} & namespace.keys():
            monkeypatch.setitem(namespace, maker, on_gpu(namespace[maker]))
    assert codes(program.run(0)) == expected == [program.code] * bool(program.code)


def test_a_state_that_is_not_detached_is_found_when_the_second_pass_is_refused():
    lstm, carried = nn.LSTM(4, 32), None
    optimizer = optim.SGD(lstm.parameters(), lr=0.1)
    run = mg.watch(lstm, optimizer, show=False)
    with pytest.raises(mg.GraphError, match="second time"), run:
        for _ in range(2):
            output, carried = lstm(mg.randn(32, 32, 4), carried)
            optimizer.zero_grad()
            (output**2).mean().backward()
            optimizer.step()
    assert [finding.code for finding in run.findings] == ["graph-kept-alive"]
