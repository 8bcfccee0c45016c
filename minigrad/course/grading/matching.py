"""Find each submission's student on the roster. Where there is any doubt, the teacher decides.

It takes a whole id, a whole email address or a whole name that fits exactly one student, and
nothing else in the file's name may speak of somebody else.
"""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from minigrad.course.grading.exports import PARTICIPANT, PARTICIPANT_WORDS
from minigrad.course.grading.names import (
    ABOUT_THE_WORK,
    WITH_A_PARTNER,
    Word,
    joined,
    simplified,
    words_of,
)
from minigrad.course.grading.roster import Roster, Student
from minigrad.course.grading.submissions import Submission, split_up

SHORTEST_ID = 4  # an id such as 3 is not looked for inside a file's name
YEAR = re.compile(r"(19|20)\d\d")
MAX_WORDS = 12  # in one name or id
MAX_SUGGESTIONS = 3


class Match(NamedTuple):
    submission: Submission
    student: Student | None = None
    doubt: str = ""  # why there is none
    suggestions: Sequence[Student] = ()
    by: str = ""  # "id", "name" or "teacher"


class Clue(NamedTuple):
    """A run of words in a file's name that is somebody's whole id or whole name."""

    start: int
    end: int
    students: set[Student]
    is_id: bool


def match(
    submissions: Sequence[Submission], roster: Roster, assigned: Sequence[tuple[str, str]] = ()
) -> list[Match]:
    """`assigned` has the teacher's decisions: pairs of a submission's name and a student."""
    matcher = Matcher(roster, submissions)
    decided = defaultdict(list)
    for name, who in assigned:
        decided[name].append(_student_called(who, roster))
    pieces = [
        piece
        for submission in submissions
        for piece in ([submission] if submission.name in decided else matcher.pieces(submission))
    ]
    for name in decided.keys() - {piece.name for piece in pieces}:
        close = difflib.get_close_matches(name, [piece.name for piece in pieces], n=1, cutoff=0)
        raise ValueError(f"--assign names no submission: {name}. Did you mean {close[0]}?")
    matches = []
    for piece in pieces:
        students = dict.fromkeys(decided.get(piece.name, ()))
        matches += [Match(piece, s, by="teacher") for s in students] or [matcher.match(piece)]
    return [_unless_a_namesake(one, matches, roster) for one in matches]


def _student_called(text: str, roster: Roster) -> Student:
    found = [student for student in roster.students if text in student.ids]
    found = found or [student for student in roster.students if text in student.names]
    for table in (roster.by_id, roster.by_name):
        found = found or list(table.get(simplified(text), ()))
    if len(found) != 1:
        fits = f"{len(found)} students" if found else "nobody on the roster"
        raise ValueError(f"--assign: {text} fits {fits}. Give an id or an email address from it.")
    return found[0]


def _unless_a_namesake(one: Match, matches: Sequence[Match], roster: Roster) -> Match:
    """A name that fits one student may still be doubtful, seen beside the rest of the class."""
    student, mine = one.student, one.submission
    if not student or one.by != "name":
        return one
    if mine.number:
        for other in (x.submission for x in matches if x.student is student):
            # Moodle numbers its students anew for each assignment.
            is_one_series = mine.system == "Canvas" or other.export == mine.export
            if other.system == mine.system and other.number != mine.number and is_one_series:
                return Match(mine, None, f"two accounts in {mine.system} have this name", [student])
        return one
    served = {x.student for x in matches}
    # Ana Silva Costa may sign as Ana Silva.
    longer = [x for x in roster.students if x not in served and student.words < x.words]
    if longer and student.words:
        return Match(mine, None, "it may be short for a longer name", [student, *longer])
    return one


class Matcher:
    def __init__(self, roster: Roster, submissions: Sequence[Submission]) -> None:
        self.roster = roster
        self.order = {student: place for place, student in enumerate(roster.students)}
        # What most of the class put in their file's name is the course's, and tells nobody apart.
        texts = {submission.text for submission in submissions if not submission.system}
        counts = Counter(word for text in texts for word in {x.text for x in words_of(text)})
        self.common = {word for word, count in counts.items() if count > max(2, len(texts) / 2)}
        self.id_lengths = {len(run) for id in roster.by_id for run in re.findall(r"\d{3,}", id)}
        self.numbered_exports = {
            one.export
            for one in submissions
            if one.system == roster.system and one.number in roster.by_number
        }

    def pieces(self, submission: Submission) -> Sequence[Submission]:
        """A folder whose notebooks are named after other students is not one student's."""
        if submission.system or not submission.is_folder:
            return [submission]
        owner = self.match(submission).student

        def names_another(path: str) -> bool:
            return any(owner not in clue.students for clue in self._read(path)[1])

        return split_up(submission, names_another, wholly=not owner)

    def match(self, submission: Submission) -> Match:
        found = self._from_system(submission) if submission.system else self._by_text(submission)
        suggestions = found.suggestions or (() if found.student else self._alike(submission))
        return found._replace(suggestions=self._in_order(suggestions))

    def _from_system(self, submission: Submission) -> Match:
        """The system gives the whole name of the account, and a number."""
        roster, key = self.roster, simplified(submission.text)
        named = roster.by_name.get(key) or roster.by_id.get(key, set())
        if submission.system == roster.system and submission.number:
            if student := roster.by_number.get(submission.number):
                if student in named or (not named and _may_be_called(student, submission)):
                    return Match(submission, student, by="id")
                return Match(submission, None, "its number and its name differ", [student, *named])
            if roster.system == "Canvas" or submission.export in self.numbered_exports:
                return Match(submission, None, "its number is not on the roster", list(named))
        elif submission.system == "Canvas":  # another list may have Canvas's numbers too
            numbered = roster.by_id.get(submission.number, set())
            if len(both := [x for x in numbered if x in named or key in x.words]) == 1:
                return Match(submission, both[0], by="id")
        if len(named) == 1:
            return Match(submission, next(iter(named)), by="name")
        return Match(submission, None, _fits(named), list(named))

    def _by_text(self, submission: Submission) -> Match:
        words, clues = self._read(submission.text)
        mentioned = {student for clue in clues for student in clue.students}
        fitting = [x for x in mentioned if all(x in clue.students for clue in clues)]
        if len(fitting) != 1:
            why = "it names several students" if mentioned and not fitting else _fits(fitting)
            return Match(submission, None, why, list(fitting or mentioned))
        (student,) = fitting
        used = {place for clue in clues for place in range(clue.start, clue.end)}
        own = student.words | {x.text for id in student.ids for x in words_of(id.partition("@")[0])}
        rest = [(i, x.text) for i, x in enumerate(words) if i not in used and x.text not in own]
        named = [word for _, word in rest if word not in ABOUT_THE_WORK]
        others = {other for word in named for other in self.roster.by_word.get(word, ())}
        if others or WITH_A_PARTNER.intersection(named) or any(map(self._is_like_an_id, named)):
            suggestions = [student, *others] if len(others) < MAX_SUGGESTIONS else [student]
            return Match(submission, None, "it may name a second student", suggestions)

        ids = [joined(words[x.start : x.end]) for x in clues if x.is_id]
        if not self.common.issuperset(ids):
            return Match(submission, student, by="id")
        if len(ids) == len(clues):
            return Match(submission, None, "most files have this number in their name", [student])
        if not all(self._is_harmless(word, words[place - 1].text) for place, word in rest):
            return Match(submission, None, "there is more to it than that name", [student])
        return Match(submission, student, by="name")

    def _is_like_an_id(self, word: str) -> bool:
        is_telling = word not in self.common and not _is_year(word)
        return word.isdigit() and len(word) in self.id_lengths and is_telling

    def _is_harmless(self, word: str, before: str) -> bool:
        """Whether a word beside a whole name leaves it the same person's."""
        if word.isdigit():
            return not self._is_like_an_id(word)
        is_label = len(word) == 1 and before in ABOUT_THE_WORK  # as in `sheet_b`
        return is_label or word in ABOUT_THE_WORK or word in self.common

    def _read(self, text: str) -> tuple[list[Word], list[Clue]]:
        """The words, and the clues in them. Of `Ana Silva Costa`, `Ana Silva` is no clue."""
        clues = []
        for email, students in self.roster.by_email.items() if "@" in text else ():
            # An underscore may be part of an address, so only words about the work may precede.
            pattern = rf"(?i)(?:^|(?<=[ /]))((?:\w+_)*?){re.escape(email)}(?![^ _/])"
            found = re.search(pattern, text)
            if found and all(self._is_harmless(x.text, "") for x in words_of(found[1])):
                text = f"{text[: found.end(1)]} {text[found.end() :]}"
                clues.append(Clue(0, 0, students, is_id=True))
        words = words_of(text)
        runs = list(self._runs(words))
        return words, clues + [x for x in runs if not any(_is_within(x, other) for other in runs)]

    def _runs(self, words: list[Word]) -> Iterator[Clue]:
        for start in range(len(words)):
            for end in range(start + 1, min(start + MAX_WORDS, len(words)) + 1):
                key, is_all = joined(words[start:end]), end - start == len(words)
                is_cut = any(word.is_glued for word in [words[start], *words[end : end + 1]])
                is_telling = len(key) >= SHORTEST_ID and not _is_year(key) and not is_cut
                if key in self.roster.by_id and (is_all or is_telling):
                    yield Clue(start, end, self.roster.by_id[key], is_id=True)
                is_name = is_all or key not in ABOUT_THE_WORK
                if key in self.roster.by_name and is_name:
                    yield Clue(start, end, self.roster.by_name[key], is_id=False)

    def _alike(self, submission: Submission) -> list[Student]:
        """The students who come closest. This is only ever a suggestion."""
        key, words = simplified(submission.text), {x.text for x in words_of(submission.text)}

        def likeness(student: Student) -> float:
            ids = [simplified(id.partition("@")[0]) for id in student.ids]
            count = len(words & student.words) + 2 * any(len(id) > 2 and id in key for id in ids)
            ratio = difflib.SequenceMatcher(None, key, simplified(student.name)).ratio()
            return count or ratio * (ratio > 0.75)

        scores = {student: likeness(student) for student in self.roster.students}
        best = max(scores.values(), default=0)
        closest = [student for student, score in scores.items() if score == best > 0]
        return closest if len(closest) <= MAX_SUGGESTIONS else []

    def _in_order(self, students: Collection[Student]) -> list[Student]:
        return sorted(set(students), key=self.order.__getitem__)


def _may_be_called(student: Student, submission: Submission) -> bool:
    """Moodle puts a group's number where a student's stands, so the name must not rule them out."""
    key = simplified(submission.text)
    if submission.system == "Canvas" or not student.names or key in PARTICIPANT_WORDS:
        return True
    hidden = PARTICIPANT.fullmatch(student.id)
    return simplified(student.name) in key or bool(hidden and simplified(hidden["word"]) == key)


def _fits(students: Collection[Student]) -> str:
    return "it fits several students" if students else "no whole name, id or email address fits"


def _is_year(word: str) -> bool:
    return bool(YEAR.fullmatch(word))


def _is_within(clue: Clue, other: Clue) -> bool:
    is_longer = other.end - other.start > clue.end - clue.start
    return is_longer and other.start <= clue.start and clue.end <= other.end
