import csv
import gzip
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad.datasets import digits, read_csv
from minigrad.datasets.tables import grid, reader, rows
from minigrad.datasets.tables.numerals import is_number, read_numeral
from minigrad.utils.data import DataLoader

HEAD = "length,weight,kind\n"
BODY = "5.5,1200,pear\n-0.25,30,pêche\n7,4,pear\n"
PLAIN = HEAD + BODY
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
FORMS = {
    "plain": PLAIN,
    "semicolons and decimal commas": GERMAN,
    "points for thousands": GERMAN.replace("1200", "1.200"),
    "spaces for thousands": GERMAN.replace("1200", "1\u202f200"),
    "quoted thousands": PLAIN.replace("1200", '"1,200"'),
    "quoted decimal commas": PLAIN.replace("5.5", '"5,5"').replace("-0.25", '"-0,25"'),
    "tabs": PLAIN.replace(",", "\t"),
    "aligned with spaces": PLAIN.replace(",", "   ").replace("\n7", "\n   7"),
    "padded": PLAIN.replace(",", " , "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', PLAIN),
    "markdown": "```\n"
    + re.sub(".+", r"| \g<0> |", HEAD + "---,--:,---\n" + BODY).replace(",", " | ")
    + "```\n",
    "declared separator": "sep=;\n" + GERMAN,
    "title": "Fruit, weighed in May, by hand, 2024\n\n" + PLAIN,
    "title as wide as the table": "Fruit, weighed, by hand\n\n" + PLAIN,
    "padded title": "Fruit;;\nYear;2024;\n;;\n" + GERMAN,
    "comments": "# fruit, weighed, twice\n" + PLAIN.replace("7,", "# again\n7,"),
    "numpy's header": "# " + PLAIN,
    "empty rows": "\n" + PLAIN.replace("\n", "\n,,\n \n"),
    "notes below": PLAIN + "\nSource: the market\nPrices vary,,\n",
    "separator at each end": re.sub(".+", r",\g<0>,", PLAIN),
    "pandas' index": "," + HEAD + "0,5.5,1200,pear\n1,-0.25,30,pêche\n2,7,4,pear\n",
    "repeated header": PLAIN.replace("7,", HEAD + "7,"),
    "no last line end": PLAIN.strip(),
    "windows": GERMAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel's unicode text": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(PLAIN.replace("\n", "\r").encode("utf-8-sig")),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "fruit.csv"

    def save_and_read(content, target=-1, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_csv(path, target, **options)

    return save_and_read


def values(table):
    return [tensor.tolist() for tensor in table.tensors]


@pytest.mark.parametrize("target", ["kind", " Kind", -1])
@pytest.mark.parametrize("form", FORMS)
def test_the_same_table_however_it_was_saved(read, form, target):
    table = read(FORMS[form], target)
    assert values(table) == [[[5.5, 1200], [-0.25, 30], [7, 4]], [0, 1, 0]]
    assert [tensor.dtype for tensor in table.tensors] == [mg.float32, mg.int64]
    assert table.feature_names == ["length", "weight"]
    assert (table.target_name, table.classes) == ("kind", ["pear", "pêche"])


@pytest.mark.parametrize("label_first", [True, False])
@pytest.mark.parametrize("header", [None, "pixel{}", "{}x1"])
def test_digits_as_csv(read, label_first, header):
    images, labels = digits.mnist(digits.SAMPLE_FOLDER)[1][:12]
    pixels = (images.flatten(1) * 255).round().long().tolist()
    lines = list(zip(labels.tolist(), pixels, strict=True))
    if header:
        lines.insert(0, ("label", [header.format(i) for i in range(784)]))
    text = "\n".join(",".join(map(str, [y, *x] if label_first else [*x, y])) for y, x in lines)
    table = read(text, 0 if label_first else -1)
    assert values(table) == [pixels, labels.tolist()]
    assert (table.tensors[1].dtype, table.classes) == (mg.int64, None)
    assert next(iter(DataLoader(table, 5)))[0].shape == (5, 784)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1,234.5", 1234.5),
        ("1.234.567", 1234567),
        ("1'234.5", 1234.5),
        ("12,34,567.5", 1234567.5),
        ("0,125", 0.125),
        ("1234.125", 1234.125),
        (",5", 0.5),
        ("−1,5E+3", -1500),
        ("1.250e2", 125),
        ("-$1,000.50", -1000.5),
        ("($3.5)", -3.5),
        ("3.25-", -3.25),
        ("12,5 €", 12.5),
        ("12.5%", 0.125),
        ("５．５", 5.5),
    ],
)
def test_a_number_has_one_reading(cell, number):
    assert [value for value in read_numeral(cell)[:2] if not np.isnan(value)] == [number]


def test_what_only_looks_like_a_number():
    cells = [
        "1.2.3",
        "12.05.2024",
        "2024-01-05",
        "1,23,4",
        "1_000",
        "inf",
        "5 kg",
        "--1",
        "1 2",
        "²",
    ]
    assert list(filter(is_number, cells)) == []


def test_an_unclear_decimal_mark_is_settled_by_the_option_or_by_other_cells(read):
    text = "a;b\n1.250;1\n2.500;0\n"
    with pytest.raises(ValueError, match=r"row 2, column A .* 1\.25 if .* 1250 if .* decimal="):
        read(text)
    assert values(read(text, decimal="."))[0] == [[1.25], [2.5]]
    assert values(read(text, decimal=","))[0] == [[1250], [2500]]
    assert values(read(text + "0.500;1"))[0] == [[1.25], [2.5], [0.5]]
    assert values(read(text + "1.000,5;1"))[0] == [[1250], [2500], [1000.5]]
    assert values(read(text + "3;0,5")) == [[[1250], [2500], [3]], [1, 0, 0.5]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (PLAIN + "1,,pear", {}, "row 5, column B ('weight') is empty"),
        ("Title\n\n" + PLAIN + "1,n/a,pear", {}, "row 7, column B ('weight') holds 'n/a'"),
        ('"Title\n' + PLAIN + "1,x,pear", {"skip_rows": 1}, "row 6, column B ('weight') holds 'x'"),
        (PLAIN + "1,2,", {"missing": "nan"}, "row 5, column C ('kind') is empty"),
        (PLAIN + "1,#DIV/0!,pear", {}, "'#DIV/0!', which is not a number"),
        (PLAIN + "1,1e39,pear", {}, "'1e39', too large"),
        (PLAIN + "1,2", {}, "row 5 ends before column C ('kind')"),
        (PLAIN + "1", {}, "row 5 ends before column B"),
        (PLAIN + "\nlater on\n1,2,pear", {}, "row 6 ends before column B"),
        (PLAIN + "1,5,2,pear", {}, "row 5 goes on to column D"),
        (PLAIN + '1,2,"pear\n3,4,pear\n', {}, "row 5 cannot be split"),
        (PLAIN + '1,2,"pear\n3,4,"pear\n', {}, "row 5 cannot be split"),
        (PLAIN + "12.25,1234,Total", {}, "row 5, column C ('kind') holds 'Total'"),
        (HEAD + "cm,g,name\n" + BODY, {}, "gives units"),
        (PLAIN + "1,2,Pear", {}, "'Pear', but row 2 holds 'pear'"),
        (PLAIN + "1,2,pear.", {}, "'pear.', but row 2 holds 'pear'"),
        (PLAIN + "1,2,ｐｅａｒ", {}, "but row 2 holds 'pear'"),
        (PLAIN + "1,2,<b>pear</b>", {"target": 0, "categorical": "kind"}, "Spell them alike"),
        (PLAIN + "1,2,3", {}, "'3', but row 2 holds 'pear'"),
        (GERMAN + "1.5;2;pear", {}, "Use one decimal mark"),
        ("a;b\n1.234;1\n2.345;1\n3,5;0", {}, "'3,5', but row 2 holds '1.234'"),
        (GERMAN, {"decimal": "."}, "'5,5', which is no number with decimal='.'"),
        ("a,b\n5%,1\n5,0", {}, "Use one unit"),
        ("a,b\n$5,1\n€5,0", {}, "Use one unit"),
        (PLAIN, {"target": 0}, "drop=['kind'], or encode its words with categorical=['kind']"),
        (PLAIN, {"target": "kinds"}, "The nearest is 'kind'"),
        (PLAIN, {"target": 3}, "no column at position 3"),
        (PLAIN, {"features": ["kind"]}, "the target is among the features"),
        (BODY, {"target": "pear"}, "no header with 'pear'"),
        ("x5,pear\n1,fig\n2,pear\n3,fig", {}, "row 1, column A holds 'x5'"),
        (",,pear\n" + BODY, {}, "row 1, column A is empty"),
        ("a,a,b\n1,2,3", {"target": "a"}, "columns A and B are both called 'a'"),
        ("a,b,c\n1,,2\n3,,4", {}, "column B ('b') has no values"),
        ("0,1,2\n5,6,7\n8,9,1", {}, "row 1 (0, 1, 2) may be a header"),
        ("2023,kind\n" + "1,a\n2,b\n" * 8, {}, "row 1 (2023, kind) may be a header"),
        ("colour,kind\nred,fig\nred,pear", {}, "may be a header"),
        ("a,b\n1,5,2\n3,5,4", {}, "row 1 has 2 names for 3 columns"),
        ("a,b\n1,5,2\n3,5,4", {"header": True}, "row 1 has 2 names for 3 columns"),
        (",,kind\n" + BODY, {"header": True}, "row 1 has 1 names for 3 columns"),
        ("a,b\n1,No\n2,no\n3,Yes", {}, "row 3, column B ('b') holds 'no', but row 2 holds 'No'"),
        ("a,b\nM,1\nm,2", {"categorical": "a"}, "'m', but row 2 holds 'M'"),
        (PLAIN.encode("cp1252"), {}, "line 3 is not UTF-8"),
        ("weight\n1,5\n2,5", {}, "row 1 has 1 names"),
        ("a\n1\n2", {}, "only one column"),
        (HEAD, {"target": "kind"}, "no rows of data"),
        ("\n \n", {}, "it is empty"),
        ("<!DOCTYPE html><p>Sign in", {}, "a web page"),
        ('[{"a": 1, "b": 2}]', {}, "JSON"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, "an Excel or Word file"),
        ("1," * 100_001, {}, "limit of 100,000 columns"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_an_error_names_the_file_the_place_and_the_cause(read, content, options, message):
    with pytest.raises(ValueError, match=rf"fruit\.csv: .*{re.escape(message)}"):
        read(content, **options)


def test_the_options_that_errors_suggest_work(read):
    assert values(read("0,1,2\n5,6,7", header=True)) == [[[5, 6]], [7]]
    assert values(read("0,1,2\n5,6,7", header=False)) == [[[0, 1], [5, 6]], [2, 7]]
    assert values(read("Title\n1,5\n2,6", header=False)) == [[[1], [2]], [5, 6]]
    assert values(read("2:1\n3:4", separator=":")) == [[[2], [3]], [1, 4]]
    assert values(read("x\n1,5\n2,5", None, separator=";")) == [[[1.5], [2.5]]]
    assert read("2023,kind\n1,a\n2,b", "kind").feature_names == ["2023"]
    assert read(PLAIN + "1,2,Pear", categorical="kind").classes == ["Pear", "pear", "pêche"]
    assert read(PLAIN.encode("cp1252"), encoding="windows-1252").classes == ["pear", "pêche"]
    assert values(read("Title\n5,1\n2,6", skip_rows=1)) == [[[5], [2]], [1, 6]]
    genes = read("a,b\nAa,1\naa,2", categorical={"a": ["AA", "Aa", "aa"]})
    assert values(genes)[0] == [[0, 1, 0], [0, 0, 1]]
    assert read("a,b\n1,10\n2,9", categorical="b").classes == ["9", "10"]
    assert read("a,b\n1,NA\n2,EU", missing_marks=[]).classes == ["EU", "NA"]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('review\tx\ty\n"I liked it\t1\t0\nfine\t2\t1\nreally"\t3\t0\nbad\t4\t1\n', 2),
        ('x,shop,y\n1,north,0\n2,",1\n3,",0\n4,south,1\n', 3),
    ],
    ids=["a quotation over three rows", "ditto marks"],
)
def test_stray_quotes_swallow_no_rows(read, text, row):
    with pytest.raises(ValueError, match=f"row {row} cannot be split.*quoted=False"):
        read(text, "y", features="x")
    table = read(text, "y", features="x", quoted=False)
    assert values(table) == [[[1], [2], [3], [4]], [0, 1, 0, 1]]


def test_a_cell_whose_lines_look_like_rows_is_read_on_request(read):
    text = 'x,note\n1,"first\nsecond, and last"\n2,none\n'
    with pytest.raises(ValueError, match=r"row 2 .* or True if they enclose cells"):
        read(text, None, drop="note")
    assert values(read(text, None, drop="note", quoted=True)) == [[[1], [2]]]


@pytest.mark.parametrize(
    ("text", "drop", "targets"),
    [
        ("country,2019,2020\nChad,1,2\nPeru,3,4\n", [0], [2, 4]),
        ("id,2019,2020\n7,1,2\n8,3,4\n", [0], [2, 4]),
        (",2019,2020\nChad,1,2\nPeru,3,4\n", [0], [2, 4]),
        ("400,410,label\n0.5,0.25,a\n0.75,0.5,b\n", [], [0, 1]),
        ("2019,2020,2021\n5,1,2\n3,3,4\n", [], [2, 4]),
    ],
    ids=range(5),
)
def test_a_header_of_numbers_is_not_taken_for_data(read, text, drop, targets):
    with pytest.raises(ValueError, match=r"row 1 .* may be a header.*header=True"):
        read(text, drop=drop)
    assert values(read(text, drop=drop, header=True))[1] == targets
    assert values(read("Sales\n\n" + text, drop=drop, header=True))[1] == targets


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,a,b\n#1,3,0\n#2,,\n#3,6,1\n", [3, np.nan, 6]),
        ("id,a,b\n# 1,3,0\n# 2,,\n# 3,6,1\n", [3, np.nan, 6]),
        ("id,a,b\nAnn,3,0\nBo,6,1\n\nCy,,\n", [3, 6, np.nan]),
        ("a,b\n3,0\n,\n\n6,1\n", [3, np.nan, 6]),
        ("a\n3\n\n6\n\n", [3, np.nan, 6]),
        ('a\n""\n6\n""\n', [np.nan, 6, np.nan]),
    ],
    ids=range(6),
)
def test_a_row_with_missing_values_is_no_comment_note_or_gap(read, text, expected):
    table = read(text, None, features="a", missing="nan")
    np.testing.assert_equal(table.tensors[0].numpy()[:, 0], expected)
    with pytest.raises(ValueError, match="is empty, and a value is needed"):
        read(text, None, features="a")


def test_a_data_row_that_resembles_the_header_is_kept(read):
    assert values(read("0,1\n0,1\n1,1", header=True)) == [[[0], [1]], [1, 1]]
    with pytest.raises(ValueError, match="may be a header"):
        read("none,fig\n1,pear\n2,pear", missing_marks=["none"], missing="nan")


@pytest.mark.parametrize(
    "title", ["Fruit\n", "Fruit,,\n", "Fruit, by hand\n\n", "# a, b, c, d\n\n"]
)
def test_a_title_above_data_with_no_header_is_passed_over(read, title):
    assert values(read(title + BODY, header=False))[1] == [0, 1, 0]


@pytest.mark.parametrize(
    "numbers",
    [
        range(1_700_000_001, 1_700_000_061),
        [0, 1_700_000_001, 1_700_000_002],
        [2460000.5, 2460000.51, 2460000.52],
    ],
    ids=["Unix times", "with an outlier", "Julian dates"],
)
def test_values_that_float32_would_merge_are_refused(read, numbers):
    text = "time,y\n" + "".join(f"{number},1\n" for number in numbers)
    with pytest.raises(ValueError, match=r"column A \('time'\).*equal.*dtype=mg.float64"):
        read(text)
    assert values(read(text, dtype=mg.float64))[0] == [[number] for number in numbers]


def test_a_target_that_float32_would_merge_is_refused(read):
    with pytest.raises(ValueError, match=r"column B \('y'\).*equal"):
        read("x,y\n1,1700000000.5\n2,1700000001.5")


def test_mere_rounding_to_float32_is_no_error(read):
    noise = np.random.default_rng(0).uniform(40.5, 41, 5000)
    assert len(np.unique(noise.astype(np.float32))) < len(noise)
    for numbers in (noise.tolist(), [0.3, 0.1 + 0.2], [123_456_789, 987_654_321]):
        table = read("x\n" + "\n".join(map(str, numbers)), None)
        np.testing.assert_equal(table.tensors[0].numpy()[:, 0], np.float32(numbers))


HOMES = (
    "id,note,city,lift,price\n"
    '1,"big, and\nbright",Oslo,yes,2.5\n2,,Bern,No,1.5\n3,"say ""hi""",Oslo,TRUE,4\n'
)


def test_choosing_and_encoding_columns(read):
    table = read(HOMES, "price", drop=["id", 1], categorical=["city"])
    assert values(table) == [[[0, 1, 1], [1, 0, 0], [0, 1, 1]], [2.5, 1.5, 4]]
    assert table.feature_names == ["city=Bern", "city=Oslo", "lift"]
    assert (table.tensors[1].dtype, table.classes) == (mg.float32, None)
    assert values(read(HOMES, None, features=["price", "id"])) == [[[2.5, 1], [1.5, 2], [4, 3]]]


def test_a_test_file_is_numbered_like_the_training_file(read):
    train = read(HOMES, "lift", features=["city", "price"], categorical="city")
    test = read("price,lift,city,more\n9,yes,Oslo,x\n", "lift", like=train)
    assert values(test) == [[[0, 1, 9]], [train.classes.index("yes")]]
    assert (test.classes, test.feature_names) == (train.classes, train.feature_names)
    assert values(read("price,city\n9,Bern\n", None, like=train)) == [[[1, 0, 9]]]
    with pytest.raises(
        ValueError, match=r"row 2, column B .* 'Rome', which is not among the values"
    ):
        read("price,city\n9,Rome\n", None, like=train)


def test_missing_cells_can_be_dropped_or_kept(read, capsys):
    text = "a,b,c\n1,?,0\n2,3,1\n-999,4,0\n"
    assert values(read(text, missing="drop", missing_marks=["?", -999])) == [[[2, 3]], [1]]
    assert "Left out 2 of 3 rows" in capsys.readouterr().err
    assert values(read(HEAD + "cm,g,\n" + BODY, missing="drop")) == values(read(PLAIN))
    assert "Left out 1 of 4 rows" in capsys.readouterr().err
    kept = read(text, missing="nan").tensors[0].numpy()
    np.testing.assert_equal(kept, [[1, np.nan], [2, 3], [-999, 4]])


@pytest.mark.parametrize(
    ("module", "limit", "size"),
    [
        (rows, "MAX_ROWS", 3),
        (grid, "MAX_CELLS", 8),
        (grid, "MAX_DISTINCT", 7),
        (reader, "MAX_CELLS", 8),
    ],
)
def test_each_limit_is_kept(read, monkeypatch, module, limit, size):
    monkeypatch.setattr(module, limit, size)
    with pytest.raises(ValueError, match="limit of"):
        read(PLAIN, categorical="weight")


@pytest.mark.parametrize(
    "bad", [{"missing": "mean"}, {"header": 0}, {"separator": ", "}, {"dtype": mg.int64}]
)
def test_a_bad_option_is_named(read, bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        read(PLAIN, **bad)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.integers(1, 4).flatmap(
        lambda width: st.lists(
            st.lists(st.integers(-(10**6), 10**6), min_size=width, max_size=width), min_size=1
        )
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["{:.2f}", "{:,.2f}", "{:.9e}", "{:g}"]),
    st.booleans(),
)
def test_what_the_csv_module_writes_is_read_back(read, quarters, separator, style, comma):
    marks = str.maketrans(".,", ",.") if comma else {}
    cells = [[style.format(q / 4) for q in row] for row in quarters]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator)
    writer.writerow([*(f"size {i}, cm" for i in range(len(cells[0]))), "kind"])
    writer.writerows([*(cell.translate(marks) for cell in row), "a; b, c"] for row in cells)
    table = read(file.getvalue())
    expected = np.float32([[float(cell.replace(",", "")) for cell in row] for row in cells])
    assert (values(table)[0], table.classes) == (expected.tolist(), ["a; b, c"])
