"""The saved form of a run: JSON with a version."""

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from minigrad.recording.graph.record import Graph
from minigrad.recording.training.records import MAX_GRAPH_NODES, RunRecord, StepSample
from minigrad.recording.training.series import Series
from minigrad.runtime.files import decode
from minigrad.views.common.plain import to_plain
from minigrad.views.training import migration

FORMAT = "minigrad run"
VERSION = 2
MAX_BYTES = 256 * 2**20  # the longest run with the most curves takes about half of this
MAX_PARAMETERS = 4096


def encode(record: RunRecord) -> bytes:
    """The contents of a run file."""
    run = to_plain(record)
    for series in run["series"].values():
        del series["pinned"]  # the samples say it
    document = {"format": FORMAT, "version": VERSION, "run": run}
    return json.dumps(document, allow_nan=False, separators=(",", ":")).encode()


def read(path: str | os.PathLike[str]) -> RunRecord:
    """Read a run file. If it is none, or is damaged, the `ValueError` names it."""
    try:
        run = _run_in(_parse(Path(path).expanduser()))
        record = msgspec.convert(run, RunRecord, strict=False)  # which reads "NaN" as a number
        _check_completeness(run)
        _check_consistency(record)
    except (ValueError, msgspec.ValidationError) as error:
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
        document = json.loads(decode(data), parse_int=_integer)
        # Half a surrogate pair is valid JSON, but could be neither printed nor drawn.
        return json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON, or it was cut short ({error})") from None


def _integer(text: str) -> int | float:
    """An integer beyond any float crashes some versions of msgspec, so it counts as infinite."""
    return int(text) if len(text) < 300 else float(text)


def _run_in(document: Any) -> Any:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it was not written by run.save. For weights and checkpoints, use mg.load")
    if document.get("version") == 1:
        return migration.from_version_1(document.get("run"))
    if document.get("version") != VERSION:
        raise ValueError(
            f"it has version {repr(document.get('version'))[:20]} and this minigrad reads versions "
            f"1 to {VERSION}. A newer minigrad may read it"
        )
    return document.get("run")


def _check_completeness(run: dict[str, Any]) -> None:
    """A field with a default may be left out in code, but a file that lacks one is damaged."""
    for kind, found in [
        (RunRecord, run),
        *((Series, series) for series in run.get("series", {}).values()),
        *((StepSample, sample) for sample in run.get("samples", [])),
    ]:
        if missing := [each.name for each in fields(kind) if each.name not in found]:
            raise ValueError(f"the field {missing[0]!r} is missing")


def _check_consistency(record: RunRecord) -> None:
    steps = [sample.step for sample in record.samples]
    if steps != sorted(set(steps) - {0}):
        raise ValueError("its samples are out of order")
    ends = steps[-1:] + [step for series in record.series.values() for step in series.steps[-1:]]
    for logged in (record.images, record.texts):
        for name, frames in logged.items():
            logged_at = [frame.step for frame in frames]
            if logged_at != sorted(logged_at):
                raise ValueError(f"the steps of {name!r} are out of order")
            ends += logged_at[-1:]
    ends += [int(each.step) for series in record.series.values() for each in series.stretches]
    if max(ends, default=0) > record.steps:
        raise ValueError(f"it has {record.steps:,} steps, but data for step {max(ends):,}")
    if sum(len(layer.parameters) for layer in record.layers) > MAX_PARAMETERS:
        raise ValueError(f"it has more than {MAX_PARAMETERS:,} parameters")
    graphs = [Graph.from_json(each).nodes for each in record.graphs]
    transposes = [node for nodes in graphs for node in nodes if node.op == "transpose"]
    if any(len(node.arguments) < 3 for node in transposes):  # their captions read the two axes
        raise ValueError("a transpose in its graph lacks its axes")
    node_counts = dict(enumerate(map(len, graphs)))
    if max(node_counts.values(), default=0) > MAX_GRAPH_NODES:
        raise ValueError(f"it has a graph of more than {MAX_GRAPH_NODES:,} nodes")
    for sample in record.samples:
        if sample.graph and node_counts.get(sample.graph.graph) != len(sample.graph.sizes):
            raise ValueError(f"step {sample.step} refers to a graph that is not there")
        for update in sample.updates.values():
            if update.rule is not None and update.rule >= len(record.rules):
                raise ValueError(f"step {sample.step} refers to an update rule that is not there")
            lines = 0 if update.rule is None else len(record.rules[update.rule])
            if any(len(weight.terms) != lines for weight in update.weights):
                raise ValueError(f"the numbers of step {sample.step} do not fit their update rule")
