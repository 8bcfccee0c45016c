"""Show a run's evidence to the detectors, and keep what they find: each once, causes first."""

from collections.abc import Iterable

from minigrad.diagnose.registry import DETECTORS, Detector, Report, known, symptoms_of
from minigrad.recording.training.evidence.records import Evidence, LossGraph
from minigrad.recording.training.guard import ErrorGuard
from minigrad.recording.training.records import Finding


class DetectorRunner:
    """Adds to a run's `findings` each time that its `review` is given the evidence."""

    def __init__(
        self, findings: list[Finding], guard: ErrorGuard, silence: Iterable[str] | str
    ) -> None:
        if not isinstance(silence, Iterable):
            raise TypeError(f'silence takes codes, as in silence=["dead-units"], not {silence!r}.')
        silenced = {known(code) for code in ([silence] if isinstance(silence, str) else silence)}
        self._detectors = [each for code, each in DETECTORS.items() if code not in silenced]
        self._findings, self._guard = findings, guard
        self._graph: LossGraph | None = None  # the latest that the detectors have seen

    def review(self, evidence: Evidence) -> None:
        is_new_graph, self._graph = evidence.graph is not self._graph, evidence.graph
        reports = {
            each: report
            for each in self._detectors
            if is_new_graph or not each.once_per_graph
            if (report := self._guard.run(f"the detector {each.code}", _ask, each, evidence))
        }
        if not reports:
            return
        suspected = [finding.code for finding in self._findings] + [each.code for each in reports]
        explained = set().union(*map(symptoms_of, suspected))
        for each, report in reports.items():
            self._detectors.remove(each)
            if each.always_shown or each.code not in explained:
                texts = {name: str(text) for name, text in vars(report).items()}
                self._add(Finding(code=each.code, step=evidence.step, **texts))

    def _add(self, finding: Finding) -> None:
        findings, symptoms = self._findings, symptoms_of(finding.code)
        later = (i for i, other in enumerate(findings) if other.code in symptoms)
        findings.insert(next(later, len(findings)), finding)


def _ask(detector: Detector, evidence: Evidence) -> Report | None:
    report = detector.check(evidence)
    if report is not None and not isinstance(report, Report):
        raise TypeError(f"it must return a Report or None, not a {type(report).__name__}")
    return report
