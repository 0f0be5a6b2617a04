"""Decides when opening the fast path pays.

An opening and its closing cost Python about as much as two commands do. A program that keeps making
calls which the fast path cannot serve would lose by it, so the openings then back off
exponentially. Time is counted in the commands that Python has handled.
"""

LONG_SECONDS = 0.002
"""A launch that takes longer gains nothing from the fast path."""
_FIRST_OPENING = 32
"""Programs with fewer commands than this never load the fast path."""
_MOST_EMPTY_OPENINGS = 3
_COST = 2
_FRESH_CREDIT = 32
_MOST_CREDIT = 256
_SHORTEST_PAUSE = 16
_LONGEST_PAUSE = 4096


class Pacing:
    def __init__(self) -> None:
        self.opens_at = _FIRST_OPENING
        self._credit = _MOST_CREDIT
        self._pause = _SHORTEST_PAUSE
        self._empty_openings = 0

    def closed(self, now: int, served: int, has_missed: bool) -> None:
        """`served` counts this opening's commands and waits."""
        self._empty_openings = 0 if served or has_missed else self._empty_openings + 1
        # The program is idle or is setting something up, so wait for its next command.
        self.opens_at = now + 1 if self._empty_openings >= _MOST_EMPTY_OPENINGS else now
        self._credit += served - _COST
        if self._credit >= _MOST_CREDIT:
            self._credit, self._pause = _MOST_CREDIT, _SHORTEST_PAUSE
        elif self._credit < 0:
            self.opens_at = now + self._pause
            self._credit, self._pause = _FRESH_CREDIT, min(2 * self._pause, _LONGEST_PAUSE)
