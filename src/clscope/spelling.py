"""Finds what a misspelt name was meant to be."""

from collections.abc import Iterable


def closest(word: str, choices: Iterable[str]) -> str | None:
    """None if no choice is near enough to suggest."""
    import difflib

    return next(iter(difflib.get_close_matches(word, list(choices), n=1)), None)


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    close = closest(word, choices)
    return None if close is None else f"did you mean `{close}`?"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A hint for a word that is none of the choices: the closest one, or else all of them."""
    choices = list(choices)
    return did_you_mean(word, choices) or f"choose from: {', '.join(choices)}"
