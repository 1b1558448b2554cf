"""Dates in the formats of Java's SimpleDateFormat, read as it reads them."""

import re
from datetime import datetime, timedelta

_FIELD = re.compile(r"'((?:[^']|'')*)'|(([A-Za-z])\3*)|(.)", re.DOTALL)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NUMERIC = "yMdDHkKhmsS"
_HOURS = {"H": range(24), "k": range(1, 25), "K": range(12), "h": range(1, 13)}
_ZONE = r"(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?|[a-z]{1,4}"
_WORDS = {"M": "[a-z]{3,}", "E": "[a-z]{3,}", "a": "[ap]m", "z": _ZONE, "Z": _ZONE, "X": _ZONE}
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
_ZONE_HOURS |= {"EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
_ZONE_HOURS |= {"PDT": -7, "HST": -10, "NZST": 12, "NZDT": 13}


def _is_numeric(run: str) -> bool:
    return bool(run) and run[0] in _NUMERIC and not run.startswith("MMM")


def _offset(zone: str) -> timedelta:
    if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
        return int(f"{found[1]}1") * timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return timedelta(hours=_ZONE_HOURS[zone.upper()])


class DateFormat:
    def __init__(self, pattern: str) -> None:
        self.pattern, fields, pieces = pattern, _FIELD.findall(pattern), []
        self.runs = {letter: run for _, run, letter, _ in fields if run}
        followers = [run for _, run, _, _ in fields[1:]]
        for (quoted, run, letter, literal), after in zip(fields, [*followers, ""], strict=True):
            if not run:
                pieces.append(re.escape(literal or quoted.replace("''", "'") or "'"))
            elif _is_numeric(run):  # Its length counts only where another number abuts.
                pieces.append(rf" *(\d{{1,{len(run) if _is_numeric(after) else 9}}})")
            elif letter in _WORDS:
                pieces.append(f"({_WORDS[letter]})")
            else:
                problem = f"{run!r} in the date format is not supported. Declare it as a string."
                raise ValueError(problem)
        self._letters = [letter for _, run, letter, _ in fields if run]
        self._regex = re.compile("".join(pieces), re.IGNORECASE | re.ASCII)

    def has(self, letters: str) -> bool:
        return not self.runs.keys().isdisjoint(letters)

    def parse(self, text: str) -> tuple[datetime, bool]:
        """The instant in UTC, and whether its century is a guess.

        Raises LookupError, ValueError or OverflowError if the text does not fit.
        """
        if not (found := self._regex.fullmatch(text)):
            raise ValueError(text)
        part = dict(zip(self._letters, found.groups(), strict=True))
        number = {letter: int(word) for letter, word in part.items() if word.isdecimal()}
        month = number.get("M")
        if month is None:
            month = _MONTHS.index(part.get("M", "jan")[:3].lower()) + 1
        hour = 12 * (part.get("a", "").lower() == "pm")
        for letter in number.keys() & _HOURS:
            if number[letter] not in _HOURS[letter]:
                raise ValueError(text)
            hour = number[letter] % 24 if letter in "Hk" else hour + number[letter] % 12
        # S counts milliseconds, so that 1.5 under s.S is 1.005 s. Over three digits are a fraction.
        fraction = int(part.get("S", "").rjust(3, "0").ljust(6, "0")[:6])
        rest = month, number.get("d", 1), hour, number.get("m", 0), number.get("s", 0), fraction
        year = number.get("y", 1970)
        if is_short := len(part.get("y", "")) == 2 and len(self.runs["y"]) <= 2:
            now = datetime.now()  # It lies within 80 years before that, or 20 after.
            year += 2000 if (year + 1980, *rest) < now.timetuple()[:6] else 1900
        instant = datetime(year, *rest) + timedelta(number.get("D", 1) - 1)
        if instant.year != year:
            raise ValueError(text)
        return instant - _offset(part.get("z") or part.get("Z") or part.get("X") or "Z"), is_short
