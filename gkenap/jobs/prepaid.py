"""Whether a job waits for machines that are paid for already, or has others bought."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from gkenap.catalog.shorthands import MachineChoice
from gkenap.errors import Problem
from gkenap.flavors import Flavor
from gkenap.jobs.hardware import Hardware
from gkenap.jobs.quota import shortfall
from gkenap.profile import Queue

if TYPE_CHECKING:
    from gkenap.jobs.quota_use import QuotaUse

Option = tuple[Hardware, Queue | None]
"""Hardware that could serve a job, and the queue that admits it there."""
ReadUse = Callable[[], "QuotaUse"]
"""Asks the cluster what is taken."""


def choose(options: Iterator[Option], read_use: ReadUse | None) -> tuple[Option, list[str]] | None:
    """The option to take, of those given with the prepaid ones first, and what to say of the choice.

    Machines are bought only when no prepaid one is free for the job and the bought ones have quota for it at once.
    """
    if not (first := next(options, None)):
        return None
    if not _is_prepaid(first) or not (second := next(options, None)):
        return first, []
    name = first[0].flavor.name
    if not read_use:
        return first, [
            f"It fills {name} first. If that is full when it is submitted, other machines are bought for it."
        ]
    use = read_use()
    for option in chain([first, second], options):
        if _starts_at_once(option, use) and (_has_idle_prepaid(option, use) or not _is_prepaid(option)):
            notes = [] if option is first else [f"{name} has no room for it now. To wait for that, {_pin(first)}."]
            if shortfall(option[0], use.left(option[0].flavor.quota, option[0].flavor.name)):
                notes.append(f"It takes back its team's share of {option[0].flavor.name}, which preempts a borrower.")
            return option, notes
    return first, []


def passed_over(chosen: Option, refusals: Iterable[tuple[Flavor, MachineChoice, Sequence[Problem]]]) -> list[str]:
    """What to say if machines are bought because the prepaid ones cannot take the job at all."""
    return [
        f"It does not use {flavor.name}, which is paid for already. {problems[0].where}: {problems[0].rule}."
        for flavor, choice, problems in refusals
        if flavor.has_prepaid(choice.machine) and not _is_prepaid(chosen)
    ][:1]


def _is_prepaid(option: Option) -> bool:
    hardware, _ = option
    return hardware.flavor.has_prepaid(hardware.machine)


def _starts_at_once(option: Option, use: "QuotaUse") -> bool:
    hardware, queue = option
    return bool(queue and use.admits(hardware.request.charged(hardware.pods), hardware.flavor.name, queue))


def _has_idle_prepaid(option: Option, use: "QuotaUse") -> bool:
    """Whether a Pod would get a prepaid machine, in a flavor that may also grow beyond those."""
    flavor = option[0].flavor
    if flavor.prepaid_slots == flavor.slots:
        return True
    prepaid = flavor.portion(flavor.prepaid_slots)
    return option[0].request.charged().only(prepaid).fits_in(use.left(prepaid, flavor.name))


def _pin(option: Option) -> str:
    flavor = option[0].flavor
    return f"use {'--compute-class' if flavor.kind == 'class' else '--node-pool'} {flavor.name}"
