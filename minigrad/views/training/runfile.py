"""The saved form of a run: JSON with a version."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sized
from pathlib import Path
from typing import Any

from minigrad.recording.graph.record import Graph
from minigrad.recording.training import records
from minigrad.recording.training.finding import MAX_FINDINGS
from minigrad.recording.training.measure import HISTOGRAM_BINS
from minigrad.recording.training.probes import node_gradients, pictures, recurrence
from minigrad.recording.training.probes.updates import MAX_STATES
from minigrad.recording.training.records import RunRecord
from minigrad.recording.training.series import MAX_POINTS
from minigrad.runtime.files import decode
from minigrad.views.common.plain import from_plain, to_plain

FORMAT = "minigrad run"
VERSION = 1
MAX_BYTES = 256 * 2**20  # the longest run with the most curves takes about half of this
MAX_CURVES = 64
MAX_PARAMETERS = 4096
MAX_RULE_LINES = 100


def encode(record: RunRecord) -> bytes:
    """The contents of a run file."""
    document = {"format": FORMAT, "version": VERSION, "run": to_plain(record)}
    return json.dumps(document, allow_nan=False, separators=(",", ":")).encode()


def read(path: str | os.PathLike[str]) -> RunRecord:
    """Read a run file. If it is none, or is damaged, the `ValueError` names it."""
    try:
        record = from_plain(RunRecord, _run_in(_parse(Path(path).expanduser())))
        _check_limits(record)
        _check_consistency(record)
    except ValueError as error:
        raise ValueError(f"cannot read the run in {path}: {str(error).rstrip('.')}.") from None
    return record


def _parse(file: Path) -> Any:
    if file.is_dir():
        raise ValueError("it is a folder. Name the .json file that run.save wrote")
    with file.open("rb") as stream:
        # A pipe or a device has no size to ask for, so the read is limited too.
        data = b"" if file.stat().st_size > MAX_BYTES else stream.read(MAX_BYTES + 1)
    if max(len(data), file.stat().st_size) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MB, which no run is")
    if data[:100].lstrip().lower().startswith((b"<!doctype", b"<html")):
        raise ValueError("it is a web page. Open it in a browser, or save the run as .json")
    try:
        return json.loads(decode(data))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON, or it was cut short ({error})") from None


def _run_in(document: Any) -> Any:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it was not written by run.save. For weights and checkpoints, use mg.load")
    if document.get("version") != VERSION:
        raise ValueError(
            f"it has version {repr(document.get('version'))[:20]} and this minigrad reads version "
            f"{VERSION}. A newer minigrad may read it"
        )
    return document.get("run")


def _check_limits(record: RunRecord) -> None:
    """No run holds more than this, and drawing more would take too long."""
    samples = record.samples
    curves = [series.steps for series in record.series.values()]
    parameters = [parameter for layer in record.layers for parameter in layer.parameters]
    histograms = [h for s in samples for h in (*s.weights.values(), *s.gradients.values())]
    histograms += [each.histogram for s in samples for each in s.activations.values()]
    updates = [update for sample in samples for update in sample.updates.values()]
    sequences = [sizes for sample in samples for sizes in sample.through_time.values()]
    limits: list[tuple[str, Iterable[Sized], int]] = [
        ("samples", [samples], records.MAX_SAMPLES),
        ("events", [record.events], records.MAX_EVENTS),
        ("findings", [record.findings], MAX_FINDINGS),
        ("curves", [curves], MAX_CURVES),
        ("points in a curve", curves, MAX_POINTS),
        ("parameters", [parameters], MAX_PARAMETERS),
        ("graphs", [record.graphs], records.MAX_GRAPHS),
        ("bins in a histogram", (histogram.counts for histogram in histograms), HISTOGRAM_BINS),
        ("pictures of a step", (s.pictures for s in samples), pictures.MAX_PICTURES),
        (
            "tiles in a picture",
            (range(p.shape[0]) for s in samples for p in s.pictures),
            pictures.MAX_TILES,
        ),
        ("recurrent layers", (s.through_time for s in samples), recurrence.MAX_CHAINS),
        ("positions in a sequence", sequences, recurrence.MAX_POSITIONS),
        ("lines in an update rule", record.rules, MAX_RULE_LINES),
        ("pieces of state", (update.state_sizes for update in updates), MAX_STATES),
    ]
    for what, collections, limit in limits:
        if (count := max(map(len, collections), default=0)) > limit:
            raise ValueError(f"it has {count:,} {what}, and a run has at most {limit:,}")


def _check_consistency(record: RunRecord) -> None:
    steps = [sample.step for sample in record.samples]
    if steps != sorted(set(steps) - {0}):
        raise ValueError("its samples are out of order")
    ends = steps[-1:] + [step for series in record.series.values() for step in series.steps[-1:]]
    if max(ends, default=0) > record.steps:
        raise ValueError(f"it has {record.steps:,} steps, but data for step {max(ends):,}")
    if not 0 <= record.seconds < 1e12:
        raise ValueError(f"it claims to have taken {record.seconds} seconds")
    if not all(layer.parameters for layer in record.layers):
        raise ValueError("it has a layer without parameters")
    graphs = [Graph.from_json(each).nodes for each in record.graphs]
    transposes = [node for nodes in graphs for node in nodes if node.op == "transpose"]
    if any(len(node.arguments) < 3 for node in transposes):  # their captions read the two axes
        raise ValueError("a transpose in its graph lacks its axes")
    node_counts = dict(enumerate(map(len, graphs)))
    if max(node_counts.values(), default=0) > node_gradients.MAX_NODES:
        raise ValueError(f"it has a graph of more than {node_gradients.MAX_NODES:,} nodes")
    for sample in record.samples:
        if sample.graph and node_counts.get(sample.graph.graph) != len(sample.graph.sizes):
            raise ValueError(f"step {sample.step} refers to a graph that is not there")
        for update in sample.updates.values():
            if update.rule is not None and update.rule >= len(record.rules):
                raise ValueError(f"step {sample.step} refers to an update rule that is not there")
            lines = 0 if update.rule is None else len(record.rules[update.rule])
            if any(len(weight.terms) != lines for weight in update.weights):
                raise ValueError(f"the numbers of step {sample.step} do not fit their update rule")
