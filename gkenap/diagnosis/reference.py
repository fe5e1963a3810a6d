"""The tables of causes in docs/troubleshooting.md. `python -m gkenap.diagnosis.reference` rewrites them."""

from collections.abc import Iterable
from pathlib import Path

from gkenap.diagnosis.cause import Cause
from gkenap.diagnosis.registry import CHECKS, NOTES, VERDICTS

BEGIN = "<!-- From here to the end marker, `python -m gkenap.diagnosis.reference` writes this page. -->"
END = "<!-- End of the generated tables. -->"


def with_tables(page: str) -> str:
    """The page, with the present causes between its markers."""
    head, rest = page.split(BEGIN)
    only_doctor = [cause for cause in CHECKS if cause not in VERDICTS]
    parts = [_table(VERDICTS), "Notes on a job:", _table(NOTES), "Only in `doctor`:", _table(only_doctor)]
    return "\n\n".join([head + BEGIN, *parts, END + rest.split(END)[1]])


def _table(causes: Iterable[Cause]) -> str:
    rows = [f"| `{cause.name}` | {cause.layer} | {cause.kind} | {cause.who} | {cause.meaning} |" for cause in causes]
    return "\n".join(["| Cause | Layer | Kind | Who can act | Meaning |", "|---|---|---|---|---|", *rows])


if __name__ == "__main__":
    page = Path("docs/troubleshooting.md")
    page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
