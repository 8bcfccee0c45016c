"""Numbers as people write them: 1234.5, 1.234,5, 1 234,5, $1,234.50, (12), 12%."""

import math
import re

MISSING = ("", "NA", "N/A", "#N/A", "NaN", "null", "?", "-", "–", "—", ".")
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
NO_NUMBER = (math.nan, math.nan, "")

CURRENCY = "[$€£¥₹₩₽]"
DECORATED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{CURRENCY}?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.])?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf" ?(?P<after>(?:%|{CURRENCY})?)"
)
PLAIN_SIGNS = str.maketrans(
    "−–’\xa0\u202f\u2009０１２３４５６７８９．，－％", "--'   0123456789.,-%", "\u200b\u200e\u200f"
)
# As programs write numbers, but for those like 1.234, whose point may mark thousands.
PLAIN = re.compile(r"-?(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]+(\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


def digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups are of three digits, or in India of two before the last.
    grouped = (
        rf"[1-9][0-9]{{0,2}}([{thousands}' ])(?:(?:[0-9]{{3}}\1)*|(?:[0-9]{{2}}\1)+)[0-9]{{3}}"
    )
    return re.compile(rf"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+")


DIGITS = {".": digits_pattern(".", ","), ",": digits_pattern(",", ".")}


def read_numeral(cell: str) -> tuple[float, float, str]:
    """Its value if the decimal mark is a point, and if it is a comma (NaN for none), and its unit.

    >>> read_numeral("1.234"), read_numeral("12,5 %")
    ((1.234, 1234.0, ''), (nan, 0.125, '%'))
    """
    if len(cell) > 400:
        return NO_NUMBER
    if plain := PLAIN.fullmatch(cell):  # most cells, so worth a short cut
        return float(cell), math.nan if plain[1] else float(cell), ""
    cell = cell.translate(PLAIN_SIGNS)
    if cell.startswith("(") and cell.endswith(")"):  # an accountant's minus
        cell = f"-{cell[1:-1]}"
    elif cell.endswith("-"):
        cell = f"-{cell[:-1]}"
    parts = DECORATED.fullmatch(cell)
    if not parts or (parts["sign"] and parts["inner_sign"]) or (parts["before"] and parts["after"]):
        return NO_NUMBER
    return value(parts, "."), value(parts, ","), parts["before"] or parts["after"]


def value(parts: re.Match[str], decimal: str) -> float:
    match = DIGITS[decimal].fullmatch(parts["digits"])
    if not match or (match[1] and parts["exponent"]):
        return math.nan
    digits = match[0].replace(match[1] or " ", "").replace(decimal, ".")
    number = float(parts["sign"] + parts["inner_sign"] + digits + (parts["exponent"] or ""))
    return number / 100 if parts["after"] == "%" else number


def is_number(cell: str) -> bool:
    return not all(map(math.isnan, read_numeral(cell)[:2]))
