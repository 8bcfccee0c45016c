"""What is run of a notebook. `ran()` stands for a training, which must be left out."""

import pytest

from minigrad.course.grading.cells import read_notebook
from minigrad.course.grading.slicing import readings
from minigrad.course.grading.statements import statements_of
from minigrad.course.grading.worker import run_program
from tests.grading.classroom import BLANK, cell, notebook


def answer(source):
    return cell(source, answer_to="double")


def split(*cells):
    return [part for one in read_notebook(notebook(*cells)).cells for part in statements_of(one)]


def outcomes(*cells):
    """`double(5)` under each reading of the notebook, or the errors on the way to it."""
    found = []
    for program in readings(split(*cells), "double", "double", split(BLANK["double"])):
        trainings = []
        names = {"__name__": "__main__", "ran": lambda log=trainings: log.append(1)}
        errors = run_program(program, names)
        assert not trainings
        found.append(" ".join(errors) or names["double"](5))
    return found


TIMES_K = answer("def double(x): return k * x")
NOTEBOOKS = {
    "helpers above and below": [
        "import math",
        answer("def double(x): return helper(x)"),
        "def helper(x): return math.floor(K * x)",
        "K = 2",
    ],
    "moved above its base class": [
        answer("class A(Base): pass\ndouble = A().f"),
        "class Base:\n    def f(self, x): return 2 * x",
    ],
    "trainings and trials around it": [
        "for x in range(3):\n    ran()",
        answer("def double(x): return 2 * x\nprint(double(ran()))\nassert ran()"),
        "model = ran()\nwhile True: double(ran())",
        "double.__call__(ran())",
    ],
    "a table filled by a loop": [
        "for i in range(9): ran()",
        "table = {}\nfor i in range(9):\n    table[i] = 2 * i\nprint(table, ran())",
        answer("def double(x): return table[x]"),
    ],
    "a training that shares its data": [
        "ks = [2, 2]",
        "for _ in range(9):\n    ks.reverse()\n    ran().backward()",
        answer("def double(x): return ks[0] * x"),
    ],
    "a list that grows": [
        "def fill(xs): xs.append(1)\nks = []\nks.append(1)\nfill(ks)",
        answer("def double(x): return len(ks) * x"),
    ],
    "methods added afterwards": [
        "class A: pass",
        "A.one = 1\nsetattr(A, 'two', 1)",
        answer("def double(x): return (A.one + A.two) * x"),
    ],
    "a name that is used again": [
        "k = 1\ndef f(): return k\none = f()\nk = 9\nk = one\nk += 1",
        TIMES_K,
    ],
    "a branch not taken": ["k = 2\nif False:\n    k = 3", TIMES_K],
    "a builtin that is hidden and then freed": [
        "sum = ran()",
        "del sum",
        answer("def double(x): return sum([x, x])"),
    ],
    "a builtin that is freed with care": [
        "sum = 0\ntry:\n    del sum\nexcept NameError:\n    pass",
        answer("def double(x): return sum([x, x])"),
    ],
    "a name that a function sets": [
        "k = 0\ndef set_up():\n    global k\n    k = 2",
        "set_up()",
        TIMES_K,
    ],
    "a star import": ["from operator import *", answer("def double(x): return add(x, x)")],
    "a main guard": [answer("if __name__ == '__main__':\n    def double(x): return 2 * x")],
    "annotations that name nothing": [answer("def double(x: Array) -> Array: return 2 * x")],
    "magics": [
        "%matplotlib inline\n!pip install nothing\nfiles = !ls\nnp.sum?",
        "%%time\n%time one = 1\nk = (5\n% 3) * one",
        "%%bash\nk=7",
        "pip install nothing",
        TIMES_K,
    ],
    "an indented cell": [
        {"cell_type": "code", "source": "  def double(x):\n    return 2 * x"},
    ],
    "bad syntax beside it": [
        "def other(:\n    pass\n\n@staticmethod\ndef half(x): return x\nk = 2\nprint('a)\nx = (",
        TIMES_K,
    ],
    "answered above the untouched cell": ["def double(x): return 2 * x", answer(BLANK["double"])],
    "a question for the user": ["name = input()", answer("double = lambda x: 2 * x")],
}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_an_answer_gets_what_it_needs_and_no_more(name):
    assert outcomes(*NOTEBOOKS[name]) == [10]


def test_an_answer_is_read_in_its_cell_and_at_the_end():
    assert outcomes("k = 2", TIMES_K, "k = 3") == [10, 15]
    assert outcomes("k = 2", TIMES_K, "def double(x): return 0") == [10, 0]
    assert outcomes("def double(x): return 1", "def double(x): return 0") == [0]


def test_a_builtin_is_not_taken_from_a_cell_below():
    cells = answer("def double(x): return sum([x, x])"), "sum = lambda xs: 0"
    assert outcomes(*cells) == [10, 0]


def test_a_deleted_answer_has_no_reading():
    assert outcomes("k = 2", "print(double(3))") == []


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("k = 2\ndef double(x)\n    return x", "Cell 2, line 2 is not Python. SyntaxError"),
        ("def double(x):\nreturn x", "is not Python. IndentationError"),
        ("def double(x):\n    break", "Cell 2, line 2 is not Python. SyntaxError"),
        ("double = " + "(" * 500, "is not Python"),
        ("double = 1\0", "is not Python"),
        ("\n\nk = 0\ndouble = 1 / k", "Cell 2, line 2 raised ZeroDivisionError"),
        ("double = nothing", "raised NameError: name 'nothing'"),
        ("import sys\ndouble = sys.exit(3)", "raised SystemExit: 3"),
    ],
    ids=range(8),
)
def test_errors_name_their_place(source, error):
    (outcome,) = outcomes("x = 1", answer(source))
    assert error in outcome
