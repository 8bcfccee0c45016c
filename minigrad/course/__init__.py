"""Exercises that check themselves, and name the misconception behind a wrong answer."""

from minigrad.course.assembly import assemble as assemble
from minigrad.course.debugging import investigate as investigate
from minigrad.course.debugging import lab as lab
from minigrad.course.exercise import Exercise as Exercise
from minigrad.course.registry import catalog as catalog
from minigrad.course.registry import load as load
from minigrad.course.result import Result as Result
from minigrad.course.student import check as check
from minigrad.course.student import hint as hint
from minigrad.course.student import progress as progress
from minigrad.course.testing import mark as mark
from minigrad.course.testing import require as require
from minigrad.course.verifying import verify as verify
from minigrad.runtime import exports

exports.set_all(globals())
