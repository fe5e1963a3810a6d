"""Members as the cluster's copy of the Profile has them: each can find themselves, and read no address."""

import hashlib
from collections.abc import Collection, Iterable

_DIGEST = "sha256"
_DIGITS = 16


def concealed(team: str, members: Iterable[str]) -> list[str]:
    """The members' digests. They differ from team to team, so they do not show who is in several."""
    return sorted({_digest(team, _address(member)) for member in members})


def is_member(team: str, members: Collection[str], identities: Iterable[str]) -> bool:
    """Whether one of a user's names and groups is among the members, be they concealed or not."""
    addresses = set(map(_address, members))
    return any(name.lower() in addresses or _digest(team, name.lower()) in members for name in identities)


def _address(member: str) -> str:
    return member.partition(":")[2].lower()


def _digest(team: str, address: str) -> str:
    return f"{_DIGEST}:{hashlib.sha256(f'{team}/{address}'.encode()).hexdigest()[:_DIGITS]}"
