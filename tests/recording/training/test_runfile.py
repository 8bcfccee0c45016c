"""Saved runs: they come back whole, old ones stay readable, and damaged ones say so."""

import json
import math
import random
from pathlib import Path

import pytest

import minigrad as mg
from minigrad.views.common.plain import to_plain
from minigrad.views.training import runfile
from tests.support.watched import Task, cnn, lstm

VERSION_1 = Path(__file__).with_name("run_version_1.json")
VERSION_2 = Path(__file__).with_name("run_version_2.json")


@pytest.mark.parametrize("make", [cnn, lstm])
def test_a_run_comes_back_exactly(make, tmp_path):
    run = Task(make).run(3)
    run.log(**{"∂ <b>": 0.1})
    run.save(tmp_path / "run.json")
    assert mg.load_run(tmp_path / "run.json").record == run.record


def test_nan_and_infinity_are_saved_as_strict_json(tmp_path):
    task = Task()
    with task.watch() as run:
        task.step(math.inf)
        task.step()
    run.save(tmp_path / "run.json")
    json.loads((tmp_path / "run.json").read_bytes(), parse_constant=pytest.fail)
    first, second = mg.load_run(tmp_path / "run.json").history["loss"]
    assert first == math.inf and math.isnan(second)


def test_version_1_stays_readable():
    run = mg.load_run(VERSION_1)
    assert (run.name, run.status, run.steps) == ("version 1", "finished", 3)
    assert run.history["loss"] == [4.0, 1.0, 0.25]
    assert run.history["accuracy"].steps == [3]
    assert run.record.samples[0].sizes["weight"].gradient == 4
    assert run.record.samples[0].pictures and run.record.graphs and run.record.rules


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], each) for key, each in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_version_1_loses_nothing_when_it_is_saved_again(tmp_path):
    mg.load_run(VERSION_1).save(tmp_path / "run.json")
    old, new = (json.loads(file.read_bytes()) for file in (VERSION_1, tmp_path / "run.json"))
    assert new["version"] == 2
    assert new["run"]["optimizers"] == [
        {
            "kind": old["run"].pop("optimizer"),
            "parameters": ["weight"],
            "loss": "loss",
            "rates": ["lr"],
        }
    ]
    assert holds(new["run"], old["run"])
    assert mg.load_run(tmp_path / "run.json").record == mg.load_run(VERSION_1).record


@pytest.mark.parametrize("is_thinned", [False, True])
def test_version_1_is_averaged_only_where_it_has_every_step(is_thinned, tmp_path):
    extremes = [step for step in range(1, 100_000) if step % 8 in (1, 4)] if is_thinned else []
    steps = [*extremes, *range(100_001 if is_thinned else 1, 100_001 + 2000 * is_thinned)]
    values = [9.0] * len(extremes) + [1.0] * (len(steps) - len(extremes))
    document = json.loads(edited("run", "series", "loss", to={"steps": steps, "values": values}))
    document["run"]["steps"] = steps[-1]
    (tmp_path / "run.json").write_text(json.dumps(document))
    run = mg.load_run(tmp_path / "run.json")
    assert run.history["loss"] == values
    at, means = run.record.series["loss"].average()
    assert means == pytest.approx([1] * len(means))
    assert at[0] == pytest.approx(steps[len(extremes)], rel=0.01)


def test_version_2_stays_readable():
    record = mg.load_run(VERSION_2).record
    assert holds(to_plain(record), json.loads(VERSION_2.read_bytes())["run"])
    assert [(each.kind, each.loss) for each in record.optimizers] == [
        ("SGD", "loss"),
        ("Adam", "loss[1]"),
    ]
    assert record.series["loss"].values == [4.0, 1.0, 0.25]
    assert [(each.step, each.is_partial) for each in record.samples] == [(1, False), (3, True)]
    assert [(each.step, each.text) for each in record.texts["poem"]] == [(1, "xq z"), (3, "to be")]
    assert record.images["digits"][0].shape == [2, 2, 2, 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again(encoding, tmp_path):
    text = json.dumps(json.loads(VERSION_1.read_bytes()), indent=2, ensure_ascii=False)
    (tmp_path / "run.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert mg.load_run(tmp_path / "run.txt").record == mg.load_run(VERSION_1).record


def test_an_old_encoding_is_named(tmp_path):
    (tmp_path / "run.json").write_bytes(VERSION_1.read_bytes().replace(b"version 1", b"caf\xe9"))
    with pytest.raises(ValueError, match=r"run\.json.*line 1 .*Save it as UTF-8"):
        mg.load_run(tmp_path / "run.json")


def edited(*path, to, file=VERSION_1):
    document = place = json.loads(file.read_bytes())
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = to
    return json.dumps(document).encode()


DAMAGE = {
    "not JSON": lambda: b"",
    "cut short": lambda: VERSION_1.read_bytes()[:500],
    "not JSON, or": lambda: b"[" * 200_000,
    "it is not JSON": lambda: bytes(range(128, 256)),
    "web page": lambda: b"<!DOCTYPE html><html>",
    "use mg.load": lambda: b'{"weight": [1, 2]}',
    "version 3": lambda: edited("version", to=3),
    "'stretches' is missing": lambda: edited(
        "run", "series", "lr", to={"steps": [], "values": [], "count": 0}, file=VERSION_2
    ),
    "steps of 'poem' are out of order": lambda: edited(
        "run", "texts", "poem", 1, "step", to=0, file=VERSION_2
    ),
    "data for step 9": lambda: edited("run", "images", "digits", 0, "step", to=9, file=VERSION_2),
    "length <= 10000": lambda: edited(
        "run", "texts", "poem", 0, "text", to="a" * 10_001, file=VERSION_2
    ),
    r"Expected `int` <= 9007199254740992 - at `\$.steps`": lambda: edited(
        "run", "steps", to=10**30
    ),
    "data for step 3": lambda: edited("run", "steps", to=1),
    r"Expected `float`, got `str` - at `\$.series\[...\].values\[1\]`": lambda: edited(
        "run", "series", "loss", "values", 1, to="low"
    ),
    "do not match": lambda: edited("run", "series", "loss", "values", to=[1.0]),
    "out of order": lambda: edited("run", "samples", 0, "step", to=3),
    "needs 1000000000000 bytes": lambda: edited(
        "run", "samples", 0, "pictures", 0, "shape", to=[1, 10**6, 10**6, 1]
    ),
    "graph that is not there": lambda: edited("run", "samples", 0, "graph", "graph", to=5),
    "lacks its axes": lambda: edited("run", "graphs", 0, "nodes", 1, 5, to=[0, "1"]),
    "rule that is not there": lambda: edited("run", "rules", to=[]),
    "'sizes' is missing": lambda: edited("run", "samples", 0, to={"step": 1, "surprise": 0}),
    r"length <= 200 - at `\$.events`": lambda: edited(
        "run", "events", to=[{"step": 1, "kind": "", "text": ""}] * 5000
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_file_is_named_with_the_cause(cause, tmp_path):
    (tmp_path / "broken.json").write_bytes(DAMAGE[cause]())
    with pytest.raises(ValueError, match=rf"broken\.json: .*{cause}"):
        mg.load_run(tmp_path / "broken.json")


def test_a_huge_file_or_a_folder_is_refused(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="folder"):
        mg.load_run(tmp_path)
    monkeypatch.setattr(runfile, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match=r"run_version_1\.json: it is larger than"):
        mg.load_run(VERSION_1)


def places_in(data, path=()):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(min(len(data), 8)):
            yield (*path, key)
            yield from places_in(data[key], (*path, key))


@pytest.mark.parametrize("saved", [VERSION_1, VERSION_2], ids=["version 1", "version 2"])
def test_any_single_change_is_read_or_refused_by_name(saved, tmp_path):
    rng, file, refused = random.Random(0), tmp_path / "changed.json", 0
    places = list(places_in(json.loads(saved.read_bytes())))
    for _ in range(400):
        junk = rng.choice([None, -1, 7, 1e308, 10**400, "", "NaN", "\ud800", [], [[]], {}, True])
        file.write_bytes(edited(*rng.choice(places), to=junk, file=saved))
        try:
            repr(mg.load_run(file))
        except ValueError as error:
            assert "changed.json" in str(error)
            refused += 1
    assert 200 < refused < 400
