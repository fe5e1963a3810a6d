"""Phrases that many rules use."""

from collections.abc import Iterable

from gkenap.errors import first_few


def some(names: Iterable[str], most: int = 5) -> str:
    """The first few names as a list for people, and how many more there are."""
    return first_few(list(names), most)
