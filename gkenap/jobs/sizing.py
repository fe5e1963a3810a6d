"""What each Pod requests. Kueue counts requests and NAP counts machines, so a request must stand for its machines."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gkenap.catalog.allocatable import suits_allowance, usable
from gkenap.catalog.machines import Machine
from gkenap.errors import Problem, Refused
from gkenap.jobs.spec import Job
from gkenap.profile import Flavor, Profile
from gkenap.quantities import Resources, describe_amount, parse_amount

_SMALLEST_SHARE = 64


class TooLarge(Problem):
    """A smaller request may be accepted. The fix given here is the other way out."""


@dataclass(frozen=True)
class Size:
    machine: Machine
    request: Resources
    notes: list[str] = field(default_factory=list)


def asked_for(job: Job) -> Resources:
    return {name: parse_amount(name, value) for name, value in (("cpu", job.cpu), ("memory", job.memory)) if value}


def pod_size(job: Job, profile: Profile, flavor: Flavor, machine: Machine) -> Size:
    asked = asked_for(job)
    if flavor.kind == "class":
        return _in_class(job, profile, flavor, machine, asked)
    room = usable(machine, profile.daemonset_reserve)
    if not _holds(room, asked):
        raise Refused(*_too_large(asked, room, machine.describe()))
    if machine.accelerator or not asked:
        # Its accelerators count the machine, so the rest can be exact.
        return Size(machine, room | asked)
    if flavor.kind == "general" and not job.gke_nap_reservation:  # A reservation is for one machine type.
        return _smallest_of_series(profile, machine, asked)
    parts = 1
    # Halves, quarters and so on leave no gaps. Only one capacity type is divided, as each has machines of its own.
    divisible = job.capacity in (None, "on-demand") or flavor.kind == "pool"
    while divisible and parts < _SMALLEST_SHARE and _holds(_part(room, 2 * parts), asked):
        parts *= 2
    note = f"The request is rounded up to {'the whole' if parts == 1 else f'1/{parts}'} of {machine.name}."
    return Size(machine, _part(room, parts), [note])


def _holds(room: Resources, request: Resources) -> bool:
    return all(amount <= room[name] for name, amount in request.items())


def _part(room: Resources, parts: int) -> Resources:
    return {name: amount // parts for name, amount in room.items()}


def _in_class(job: Job, profile: Profile, flavor: Flavor, machine: Machine, asked: Resources) -> Size:
    """A Pod with some of a machine's accelerators may have no more than their share of it, or it strands the rest."""
    count, reserve = machine.accelerator_count, profile.daemonset_reserve
    hosts = [each for name in flavor.machines if (each := profile.all_machines[name]).accelerator_count >= count]
    shares = {each: _part(usable(each, reserve), each.accelerator_count // count if count else 1) for each in hosts}
    larger = [each for each in hosts if each.accelerator_count > count]
    usual = flavor.default_request
    if job.compute_type:
        usual = {name: min(shares[each][name] for each in [machine, *larger]) for name in shares[machine]}
    request = usual | asked
    stranded = [each for each in larger if _holds(usable(each, reserve), request) and not _holds(shares[each], request)]
    if stranded or not any(_holds(share, request) for share in shares.values()):
        limiting = stranded[0] if stranded else max(hosts, key=lambda each: [shares[each][name] for name in asked])
        what = limiting.describe()
        if limiting in larger:
            what = f"the share of {what} that goes with {count}; --compute-type {limiting.name} takes it whole"
        raise Refused(*_too_large(request, shares[limiting], what))
    return Size(machine, request)


def _smallest_of_series(profile: Profile, machine: Machine, asked: Resources) -> Size:
    def series(each: Machine) -> list[str]:
        return [part for part in each.name.split("-") if not part.isdigit()]

    reserve = profile.daemonset_reserve
    fitting = [
        each
        for each in profile.all_machines.values()
        if series(each) == series(machine) and suits_allowance(each, reserve) and _holds(usable(each, reserve), asked)
    ]
    chosen = min(fitting, key=lambda each: each.vcpus)
    note = f"{chosen.name} is the smallest of its series that holds the request; the job takes it whole."
    return Size(chosen, usable(chosen, reserve), [note])


def _too_large(request: Resources, room: Resources, what: str) -> Iterator[Problem]:
    for name, amount in request.items():
        if amount > room[name]:
            rule = (
                f"{describe_amount(name, amount)} is more than the {describe_amount(name, room[name])} "
                f"that GKE and the DaemonSets leave of {what}"
            )
            yield TooLarge(f"--{name}", rule, "choose a larger machine")
