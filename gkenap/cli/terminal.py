"""Printing. Whatever came from a user or a cluster is shown as text, never as markup or control codes."""

import re
import sys
from collections.abc import Iterable, Sequence

import click

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text with its control characters written out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def out(text: str = "") -> None:
    """Prints a result, on standard output."""
    click.echo(plain(text))


def err(text: str) -> None:
    """Prints a message on standard error, so that standard output holds only the result."""
    click.echo(plain(text), err=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, indent: int = 0) -> None:
    """Prints a table on standard output."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(*headers, box=None, pad_edge=False, header_style="bold")
    for column in grid.columns:
        column.overflow = "fold"
    for row in rows:
        grid.add_row(*(Text(plain(str(cell))) for cell in row))
    # In a pipe, a row stays on one line for grep.
    console = Console(width=Console().width - indent if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(grid)
    click.echo("\n".join(" " * indent + line.rstrip() for line in captured.get().splitlines()))
