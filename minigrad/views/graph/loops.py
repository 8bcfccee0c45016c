"""Find the loops in a straight run of ops.

The engine records no loops, only ops in the order that they ran. But each op knows its place in
the code, and a loop shows as the same places coming round again:

    mul add mul add mul add tanh   mul add mul add mul add tanh   sub pow

Here a turn of the outer loop ends wherever `tanh` is followed by `mul`, and a turn of the inner
loop wherever `add` is. Of two such loops, the outer one ends at the place that is reached later.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

MIN_TURNS = 3
MIN_LOOP = 9  # items in all; a shorter loop reads better unfolded
LONG_LOOP = 20  # beyond this many items, even two turns are worth folding
MIN_SIMILARITY = 0.6  # the share of their places that two turns have in common
MAX_TRIES = 8  # for one place, so that irregular code takes no longer than regular code


def find_loops(places: Sequence[Hashable], min_items: int = MIN_LOOP) -> Iterator[list[range]]:
    """The outermost loops, in order. Each is a list of its turns, as ranges in `places`."""
    visits: dict[Hashable, list[int]] = defaultdict(list)
    for i, place in enumerate(places):
        visits[place].append(i)
    failures: Counter[Hashable] = Counter()
    start = 0
    while start < len(places):
        head, turns = places[start], None
        if failures[head] < MAX_TRIES:
            turns = _loop_at(places, start, visits, min_items)
        if turns:
            yield turns
            start = turns[-1].stop
        else:
            failures[head] += 1
            start += 1


def _loop_at(
    places: Sequence[Hashable], start: int, visits: dict[Hashable, list[int]], min_items: int
) -> list[range] | None:
    def later_visits(place: Hashable, after: int) -> list[int]:
        return visits[place][bisect_right(visits[place], after) :]

    returns: dict[Hashable, list[int]] = defaultdict(list)
    for i in later_visits(places[start], start):
        returns[places[i - 1]].append(i)
    for tail in sorted(returns, key=lambda tail: -later_visits(tail, start - 1)[0]):
        turns = _alike_turns(places, [start, *returns[tail], len(places)])
        length = turns[-1].stop - start
        if len(turns) >= (2 if length > LONG_LOOP else MIN_TURNS) and length >= min_items:
            return turns
    return None


def _alike_turns(places: Sequence[Hashable], starts: list[int]) -> list[range]:
    """The turns between these starts, for as long as they resemble the first."""
    turns = [range(starts[0], starts[1])]
    usual = set(places[starts[0] : starts[1]])
    for start, stop in pairwise(starts[1:]):
        these = set(places[start:stop])
        if stop < starts[-1] and len(these & usual) >= MIN_SIMILARITY * len(these | usual):
            turns.append(range(start, stop))
            continue
        # The last turn runs on into whatever follows the loop.
        seen = set(places[starts[0] : start])
        stop = next((i for i in range(start, stop) if places[i] not in seen), stop)
        if len(usual.intersection(places[start:stop])) >= MIN_SIMILARITY * len(usual):
            turns.append(range(start, stop))
        break
    return turns
