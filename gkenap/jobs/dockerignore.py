"""Docker's `.dockerignore` rules. Unlike git's, a pattern starts at the root, and `!` reaches into ignored folders."""

import posixpath
import re
from dataclasses import dataclass

from gkenap.errors import Problem, Refused

_PART = re.compile(r"\*\*/?|\[\^?(?:\\.|[^\]\\])+\]|\\.|.", re.DOTALL)
_WILDCARD = re.compile(r"[*?\[\\]")


@dataclass(frozen=True)
class _Rule:
    pattern: str
    regex: re.Pattern[str]
    """Matches the paths that the pattern names, and everything below them."""
    keeps: bool


class DockerIgnore:
    """The rules of one file. Paths are relative to the build context, with forward slashes."""

    def __init__(self, text: str, origin: str) -> None:
        self._rules: list[_Rule] = []
        for number, line in enumerate(text.split("\n"), start=1):
            if line.startswith("#") or not (line := line.strip()):
                continue
            try:
                self._rules.append(_rule(line))
            except re.error:
                fix = "close each `[`, follow `!` with a pattern, and write `\\[` for a bracket itself"
                raise Refused(Problem(f"{origin}:{number}", f"{line!r} is not a valid pattern", fix)) from None

    def ignores(self, path: str) -> bool:
        """Whether a path is left out. The last rule that matches it, or a folder above it, decides."""
        return next((not rule.keeps for rule in reversed(self._rules) if rule.regex.match(path)), False)

    def may_keep_below(self, folder: str) -> bool:
        """Whether an ignored folder has to be searched all the same."""
        inside = folder + "/"
        for rule in self._rules:
            if rule.keeps:
                fixed, *wild = _WILDCARD.split(rule.pattern, maxsplit=1)
                if fixed.startswith(inside) or (wild and inside.startswith(fixed)):
                    return True
        return False


def _rule(line: str) -> _Rule:
    keeps = line.startswith("!")
    if not (pattern := line.removeprefix("!").strip()):
        raise re.error("no pattern")
    pattern = posixpath.normpath(pattern).lstrip("/")
    parts = _PART.findall(pattern)
    pieces = [_translate(part) for part in parts]
    if parts[-1:] == ["**"]:
        pieces[-1] = ".*"
    elif parts[:1] == ["**"] and not _WILDCARD.search(pattern[2:]):
        pieces[0] = ".*"  # Docker takes `**.log` for "ends in .log".
    return _Rule(pattern, re.compile("".join(pieces) + r"(?:/|\Z)", re.DOTALL), keeps)


def _translate(part: str) -> str:
    if part in ("[", "\\"):
        raise re.error("unfinished")
    if part.startswith("**"):
        return "(?:.*/)?"
    if part.startswith("["):
        negation = "^" if part[1] == "^" else ""
        members = re.findall(r"\\.|.", part[1 + len(negation) : -1])
        return f"[{negation}{''.join(member if member == '-' else re.escape(member[-1]) for member in members)}]"
    return {"*": "[^/]*", "?": "[^/]"}.get(part) or re.escape(part[-1])
