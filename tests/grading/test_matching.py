"""No mark goes to the wrong student."""

import random
import unicodedata

import pytest

from minigrad.course.grading.matching import match
from minigrad.course.grading.roster import read_roster
from minigrad.course.grading.submissions import collect
from tests.grading.classroom import BLANK, grade, rows, sheet, write, zipped

LESSONS = ["week_1", "03_tensors"]
WORK = sheet()


def owners(folder, files, roster, assigned=()):
    """For each file, the ids of the students who get its marks."""
    write(folder, {"roster.csv": roster, "class.zip": zipped(dict.fromkeys(files, WORK))})
    students = read_roster(folder / "roster.csv")
    found = {unicodedata.normalize("NFC", file): [] for file in files}
    for one in match(collect([folder / "class.zip"], LESSONS, (), students), students, assigned):
        for upload in one.submission.uploads if one.student else ():
            found["/".join(upload.parts[1:])].append(one.student.id)
    return list(found.values())


FIRST = ["anna", "ben", "cem", "dana", "sam"]
FIVE = "id,name\n" + "".join(f"{1001 + n},{name} Example{name}\n" for n, name in enumerate(FIRST))
SILVAS = "name,id\nAna Silva,20231001\nBen Okafor,20231002\n"


@pytest.mark.parametrize("start", ["week_3", "tensors_3", "dl_3", "comp_101"])
def test_names_that_only_look_like_canvass(tmp_path, start):
    files = [f"{start}_{1001 + n}_{name}.ipynb" for n, name in enumerate(FIRST)]
    assert owners(tmp_path, files, FIVE) == [[str(1001 + n)] for n in range(5)]
    assert len(collect([tmp_path / "class.zip"], LESSONS)) == 5  # also with no roster


@pytest.mark.parametrize(
    ("files", "roster", "expected"),
    [
        (["Anna Schmidt"], "Anna,Müller,1001,anna@uni.example", [[]]),
        (["Anna Schmidt", "anna"], "name,login\nAnna Müller,anna\nAnna Roth,roth", [[], []]),
        (["Ana Silva", "Ana Silva Costa"], SILVAS, [["20231001"], []]),
        (["Ana Silva", "Ana Silva Costa"], SILVAS + "Ana Silva Costa,7", [["20231001"], ["7"]]),
        (["Ana Silva"], SILVAS + "Ana Silva Costa,7", [[]]),
        (["20231002_with_Ana_Silva", "20231002_Ana", "20231002 & Tom"], SILVAS, [[], [], []]),
        (["Ana_Silva_20231009", "AnaSilva20231001", "202310011"], SILVAS, [[], ["20231001"], []]),
        (["hw3_2024", "2024", "sheet_3"], "id,name\n2024,A B\n3,C D", [[], ["2024"], []]),
        (["Anna Mueller", "Anna Müller"], "id,name\n1,Anna Müller\n2,Anna Mueller", [[], ["1"]]),
        (["रमा सिंह", "राम सिंह"], "id,name\n1,राम सिंह", [[], ["1"]]),
        (["Anna Roth"], "Anna Roth\nAnna Roth\nBen Okafor", [[]]),
        (
            ["hw3_anna@uni.example", "jo.anna@uni.example", "jo_anna@uni.example"],
            "email\nanna@uni.example",
            [["anna@uni.example"], [], []],
        ),
        (
            ["tutorial_A/Ana Silva", "tutorial_A/Ben Okafor", "tutorial_B/03_tensors"],
            SILVAS,
            [["20231001"], ["20231002"], []],
        ),
        (
            ["Ana Silva/mine", "Ana Silva/Ben Okafor", "Tom Ng/Ben Okafor"],
            SILVAS,
            [["20231001"], [], []],
        ),
        ([f"Ana Silva_{n}_assignsubmission_file/x" for n in (7, 8)], SILVAS, [[], []]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) and isinstance(value[0], str) else "",
)
def test_whose_file_it_is(tmp_path, files, roster, expected):
    assert owners(tmp_path, [f"{file}.ipynb" for file in files], roster) == expected


@pytest.mark.parametrize("name", ["kayai̇rem", "शर्माप्रिया", "ใจดีสมศักดิ์"])
def test_canvas_names_with_combining_marks(tmp_path, name):
    files = [f"{name}_LATE_102_90002_03_tensors.ipynb", f"{name}_LATE_102_90003_helpers.py"]
    (one,) = collect([write(tmp_path, dict.fromkeys(files, WORK))], LESSONS)
    assert (one.system, one.number, len(one.uploads)) == ("Canvas", "102", 2)
    assert all(upload.late for upload in one.uploads) and one.uploads[1].module_name == "helpers"


@pytest.mark.parametrize("is_blind", [False, True])
@pytest.mark.parametrize(
    ("heading", "word", "name"),
    [
        ("ID", "Teilnehmer/in", "Vollständiger Name"),
        ("Identificador", "Participante", "Nombre completo"),
        ("Identificatie", "Deelnemer ", "Volledige naam"),
    ],
)
def test_moodles_worksheet_in_other_languages(tmp_path, heading, word, name, is_blind):
    lines = [[heading, name, "a", "b", "c", "d", "e"]]
    lines += [[f"{word}{n}", "Ana Silva", "", "", '"10,00"', "x", "-"] for n in (501, 502)]
    roster = "\n".join(",".join([line[0], *line[1 + is_blind :]]) for line in lines)
    shown = word.replace("/", "").strip() if is_blind else "Ana Silva"
    files = [f"{shown}_{n}_assignsubmission_file/a.ipynb" for n in (502, 501, 503)]
    assert owners(tmp_path, files, roster) == [[f"{word}502"], [f"{word}501"], []]


def test_a_doubt_is_listed_with_the_option_that_settles_it(here):
    files = {"20231002_with_Ana_Silva.ipynb": WORK, "Ana Silva Costa.ipynb": sheet(**BLANK)}
    write(here / "in", files)
    write(here, {"r.csv": SILVAS})
    words = ["in", "--exercises", "ours.py", "--roster", "r.csv", "--gradebook", "book.csv"]
    out = grade(*words).out
    assert "For you to decide (2):" in out and "Missing (2):" in out
    assert "For Ana Silva, add --assign 'Ana Silva Costa=20231001'" in out
    options = [f"20231002_with_Ana_Silva={id}" for id in ("20231001", "20231002")]
    assert all(f"--assign {option}\n" in out for option in options)
    assert {row["total"] for row in rows("book.csv") if row["id"]} == {"0"}

    out = grade(*words, "--assign", options[0], "--assign", options[1]).out
    assert "For you to decide (1):" in out and "Missing" not in out
    assert {row["id"]: (row["total"], row["notes"]) for row in rows("book.csv")} == {
        "20231001": ("7", "assigned"),
        "20231002": ("7", "assigned"),
        "": ("0", "not on the roster"),
    }
    assert "Did you mean Ana Silva Costa?" in grade(*words, "--assign", "Ana Costa=20231001").err
    assert "fits nobody" in grade(*words, "--assign", "Ana Silva Costa=Ana").err


GIVEN = ["Anna", "Ana", "Ben", "İrem", "José", "Li", "Łukasz", "Zoë", "Ana Maria", "प्रिया", "Jo"]
FAMILY = [
    "Müller",
    "Muller",
    "Silva",
    "Silva Costa",
    "O'Brien",
    "Nguyễn",
    "Li",
    "Kaya-Roth",
    "शर्मा",
]
# Each says who wrote it, wholly or in part. `mate` is a partner.
CLEAR = [
    "{id}",
    "week_3_{id}_{first}",
    "{id}_{first}_{last}",
    "hw3-{id} (1)",
    "{last}_{first}_{id}_final",
    "{email}",
    "03_tensors_{id}-Copy1",
    "{id}/03_tensors",
]
MURKY = [
    "{first} {last}",
    "{last}, {first}",
    "{first}{last}_hw3_v2",
    "03_tensors_{first}_{last}",
    "{first} {last}/Untitled",
    "group_2/{first}_{last}",
    "{first}",
    "{last}_2023",
    "{login}",
    "{id}_with_{mate_first}_{mate_last}",
    "{mate_id}_{id}",
    "{mate_id}_and_{first}",
    "{mate_first} {mate_last} & {first} {last}",
    "{mate_first}_{mate_last}_{first}_{last}",
    "03_tensors ({count})",
    "homework ({count})",
]


def a_class(rng):
    """Some people hand in but are not on the roster. None of those has a student's whole name."""
    people, start = [], rng.choice([1001, 20231001])
    for n in range(rng.randint(4, 30)):
        first, last = rng.choice(GIVEN), rng.choice(FAMILY)
        is_enrolled = n < 2 or rng.random() < 0.85
        last += "" if is_enrolled else rng.choice([" Schmidt", "son"])
        login = rng.choice(
            [f"u{n}x", f"{plain(first).split()[0].lower()}.{'abcdefghij'[n % 10] * (2 + n // 10)}"]
        )
        people.append(
            {"id": str(start + n), "first": first, "last": last, "login": login, "count": n}
            | {"email": f"{login}@uni.example", "is_enrolled": is_enrolled}
        )
    return people


def plain(text):
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode() or text


def typed(text, rng):
    forms = [str, str.lower, lambda x: x.replace("ü", "ue"), lambda x: x.replace("ü", "u")]
    return unicodedata.normalize(rng.choice(["NFC", "NFD"]), rng.choice(forms)(text))


@pytest.mark.parametrize("seed", range(4))
def test_no_mark_goes_to_the_wrong_student(tmp_path, seed):
    rng, matched, by_name = random.Random(seed), 0, 0
    for _ in range(40):
        people = a_class(rng)
        enrolled = [person for person in people if person["is_enrolled"]]
        heading, line = rng.choice(
            [
                ("", "{first},{last},{id},{email}"),
                ("Vorname;Name;Matrikelnummer;E-Mail\n", "{first};{last};{id};{email}"),
                ("id,name,email\n", '{id},"{last}, {first}",{email}'),
            ]
        )
        roster = heading + "\n".join(line.format(**person) for person in enrolled)
        files = {}
        for person in (person for person in people for _ in range(rng.choice([0, 1, 1, 1, 2]))):
            mate = rng.choice([other for other in people if other is not person])
            form = rng.choice(rng.choice([CLEAR, MURKY]))
            name = form.format(**person, **{f"mate_{key}": x for key, x in mate.items()})
            name = typed(name, rng) + ".ipynb"
            # Two people's files of one name would not lie in one folder.
            if all(
                unicodedata.normalize("NFC", x) != unicodedata.normalize("NFC", name) for x in files
            ):
                files[name] = person, form
        found = owners(tmp_path, files, roster) if len(files) > 1 else []
        for (name, (person, form)), ids in zip(files.items(), found, strict=False):
            assert ids in ([], [person["id"]]), (name, roster)
            if form in CLEAR and person["is_enrolled"]:
                assert ids, (name, roster)
            matched += bool(ids)
            by_name += bool(ids) and form in MURKY
    assert matched > 200 and by_name > 20
