"""Which of a team's jobs will want machines at the time when a new one does."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter

from gkenap.jobs.spec import Job
from gkenap.kube import labels
from gkenap.kube.holds import by_reference, count_of, parents_of
from gkenap.kube.jobsets import JobSet


def rivals(job: Job, jobsets: Sequence[JobSet]) -> Iterator[JobSet]:
    """The JobSets that have not ended, the oldest first, less those that end before the job starts or begin after it.

    Points that are added to a sweep take their turns with its earlier ones, so those are no rivals either.
    """
    live = sorted(
        (each for each in jobsets if not (each.has_finished or each.is_terminating)), key=attrgetter("created")
    )
    referred = by_reference(live)
    earlier = _ancestors([each for each in live if any(_is_named(each, name) for name in job.after)], referred)
    pending = {reference for reference, found in referred.items() if any(one.uid not in earlier for one in found)}
    caps = {each.label(labels.SWEEP): count_of(each, labels.MAX_PARALLEL) for each in live if each.is_held}
    let_in = Counter(each.label(labels.SWEEP) for each in live if not each.is_held)
    for each in live:
        if each.uid in earlier or (sweep := each.label(labels.SWEEP)) == job.name:
            continue
        if each.is_held:
            if pending & _awaited(each) or (sweep and 0 < caps[sweep] <= let_in[sweep]):
                continue
            let_in[sweep] += 1
        yield each


def _is_named(jobset: JobSet, reference: str) -> bool:
    name, _, start = reference.partition("@")
    return name in (jobset.name, jobset.label(labels.SWEEP)) and jobset.uid.startswith(start)


def _awaited(jobset: JobSet) -> set[str]:
    return {parent.reference for parent in parents_of(jobset)}


def _ancestors(parents: Sequence[JobSet], referred: Mapping[str, Sequence[JobSet]]) -> set[str]:
    """The UIDs of these jobs, and of all that they wait for, however indirectly."""
    found, seen = list(parents), set[str]()
    for jobset in found:
        unseen = _awaited(jobset) - seen
        seen |= unseen
        found.extend(each for reference in unseen for each in referred.get(reference, ()))
    return {each.uid for each in found}
