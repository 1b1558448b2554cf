"""Counts what a block of code asks of the emulated GPU::

    with emulated_gpu(), counting() as counts:
        fm.characterize(X, y)
    assert counts.calls <= 300, counts.report()

On a card a call costs Python 10 to 50 microseconds, a wait empties the queue, and each kernel is
compiled at its first use. ``costs.py`` says what each of CuPy's operations is charged.
"""

import sys
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from tests.cuda_harness.card import card
from tests.cuda_harness.costs import Cost, cost_of

_ROOT = Path(__file__).parents[2]
# A call is charged to the line that asked for it, not to these.
_MESSENGERS = ("cuda_harness", "cuda/launch.py", "backends/devices.py", "contextlib.py")


class Event(NamedTuple):
    operation: str
    line: str
    cost: Cost


class Counts:
    def __init__(self, events=()):
        self.events = list(events)

    @property
    def calls(self):
        """Functions, methods, operators, indexings, copies and launches of our own kernels."""
        return len(self.events)

    @property
    def launches(self):
        """Our kernels and CuPy's, with its fills and its copies within the device."""
        return sum(event.cost.launches for event in self.events)

    @property
    def waits(self):
        """Downloads and synchronisations, those inside CuPy's functions included."""
        return sum(event.cost.waits for event in self.events)

    @property
    def kernels(self):
        """What would be compiled: CuPy's kernels by operation and dtypes, and our modules."""
        return {kernel for kernel, _ in self.variants}

    @property
    def variants(self):
        """The same, with the layouts of the arrays, for each of which CuPy compiles anew."""
        return {variant for event in self.events for variant in event.cost.variants}

    def by(self, key):
        """Counts for each value of ``key(event)``."""
        groups = defaultdict(list)
        for event in self.events:
            groups[key(event)].append(event)
        return {name: Counts(events) for name, events in groups.items()}

    def report(self, by="line", top=None):
        """A table by calling "line" or "file", with the most calls first."""
        groups = self.by(lambda event: event.line if by == "line" else event.line.split(":")[0])
        rows = sorted(groups.items(), key=lambda row: -row[1].calls)[:top]
        lines = ["calls launches waits kernels", self._row("in all")]
        for place, counts in rows:
            operations = Counter(event.operation for event in counts.events).most_common(6)
            lines.append(counts._row(f"{place}  {' '.join(name for name, _ in operations)}"))
        return "\n".join(lines)

    def _row(self, label):
        return f"{self.calls:5}{self.launches:9}{self.waits:6}{len(self.kernels):8}  {label}"


@contextmanager
def counting():
    """Gives the Counts of the block. Enter it inside ``emulated_gpu``; it may be nested."""
    counts, outer = Counts(), card.observe

    def observe(operation, arguments=(), result=None):
        cost = cost_of(operation, arguments, result)
        counts.events.append(Event(operation, _calling_line(), cost))
        outer(operation, arguments, result)

    with patch.object(card, "observe", observe):
        yield counts


def _calling_line():
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_code.co_name == "to_host"
        or any(part in frame.f_code.co_filename for part in _MESSENGERS)
    ):
        frame = frame.f_back
    file = Path(frame.f_code.co_filename)
    return f"{file.relative_to(_ROOT) if file.is_relative_to(_ROOT) else file}:{frame.f_lineno}"
