"""Show a run's evidence to the detectors, and keep what they find: each once, causes first."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

from minigrad.diagnose.evidence.examiner import Examiner
from minigrad.diagnose.evidence.records import Graph
from minigrad.diagnose.registry import DETECTORS, Detector, Report, known, symptoms_of
from minigrad.recording.training.finding import Finding
from minigrad.recording.training.recorder import Recorder
from minigrad.recording.training.sampling import ProbeWarning


class Assistant:
    """Adds findings to a recorder's record, while its `examiner` observes."""

    def __init__(self, model: Any, recorder: Recorder, silence: Iterable[str] | str) -> None:
        if not isinstance(silence, Iterable):
            raise TypeError(f'silence takes codes, as in silence=["dead-units"], not {silence!r}.')
        silenced = {known(code) for code in ([silence] if isinstance(silence, str) else silence)}
        self._detectors = {code: each for code, each in DETECTORS.items() if code not in silenced}
        self._recorder = recorder
        self._graph: Graph | None = None  # the latest that the detectors have seen
        self.examiner = Examiner(model, recorder, on_news=self._review)

    def _review(self) -> None:
        evidence, findings = self.examiner.evidence, self._recorder.record.findings
        is_new_graph, self._graph = evidence.graph is not self._graph, evidence.graph
        reports = {
            each: report
            for each in list(self._detectors.values())
            if (is_new_graph or not each.once_per_graph) and (report := self._ask(each))
        }
        if not reports:
            return
        suspected = [finding.code for finding in findings] + [each.code for each in reports]
        explained = set().union(*map(symptoms_of, suspected))
        for each, report in reports.items():
            del self._detectors[each.code]
            if each.always_shown or each.code not in explained:
                texts = {name: str(text) for name, text in vars(report).items()}
                self._add(Finding(code=each.code, step=evidence.step, **texts))

    def _ask(self, each: Detector) -> Report | None:
        """A detector that fails is switched off, and training goes on."""
        try:
            report = each.check(self.examiner.evidence)
            if report is not None and not isinstance(report, Report):
                raise TypeError(f"it must return a Report or None, not a {type(report).__name__}")
        except Exception as error:
            del self._detectors[each.code]
            text = f"the detector {each.code} failed and is off for this run: {error!r}"
            with self._recorder.lock:
                self._recorder.record.add_event("error", text)
            warnings.warn(text, ProbeWarning, stacklevel=1)
            return None
        return report

    def _add(self, finding: Finding) -> None:
        findings, symptoms = self._recorder.record.findings, symptoms_of(finding.code)
        later = (i for i, other in enumerate(findings) if other.code in symptoms)
        with self._recorder.lock:
            findings.insert(next(later, len(findings)), finding)
