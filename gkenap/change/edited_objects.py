"""What is lost by edits inside the declared objects and their files."""

import re
from collections.abc import Collection, Iterator

from gkenap.change.inventory import Inventory
from gkenap.change.jobs import LiveJob
from gkenap.change.live import Live
from gkenap.change.losses import Effect, Loss, describe
from gkenap.change.record import Proposal, Record
from gkenap.install.references import entries_needed_by_pod
from gkenap.kube import labels
from gkenap.kube.objects import Key


def emptied_files(before: Record, proposal: Proposal, objects: Inventory, live: Live) -> Iterator[Loss]:
    """The objects that go because their file has become empty. That is more often a failed export than a wish."""
    for file, source in proposal.empty_files.items():
        for key in sorted(objects.leaving) if file not in before.empty_files else ():
            if live.find(key).label(labels.SOURCE) == source:
                yield Loss(key, Effect.DELETED, f"{file} becoming empty", "restore it, or remove the file or its entry")


def shed_claims(objects: Inventory, live: Live) -> Iterator[Loss]:
    """The claims that a StatefulSet deletes as it is scaled down. They are named after their template and Pod."""
    fix = "set its `persistentVolumeClaimRetentionPolicy.whenScaled` to Retain"
    for key, now in objects.planned.items():
        if not (now.sheds_claims and key in objects.had):
            continue
        for claim in sorted(live.of_type(("", "PersistentVolumeClaim"))):
            named = claim.namespace == key.namespace and re.fullmatch(rf".+-{re.escape(key.name)}-(\d+)", claim.name)
            if (
                named
                and int(named[1]) in range(*objects.had[key].ordinals)
                and int(named[1]) not in range(*now.ordinals)
            ):
                yield Loss(claim, Effect.DELETED, f"scaling {describe(key)} down", fix)


def lost_entries(objects: Inventory, jobs: Collection[LiveJob]) -> Iterator[Loss]:
    """The jobs that need a key which the edit takes out of a Secret or ConfigMap."""
    gone: set[tuple[Key, str]] = {
        (key, entry)
        for key in objects.had.keys() & objects.planned.keys()
        for entry in set(objects.had[key].entries).difference(objects.planned[key].entries)
    }
    for job in jobs if gone else ():
        needed = (
            one for pods in job.pod_sets for one in entries_needed_by_pod(job.key.namespace, pods.template["spec"])
        )
        for key, entry in sorted(gone.intersection(needed)):
            cause = f"taking the key {entry} out of {describe(key)}"
            yield Loss(job.key, Effect.STRANDED, cause, "keep the key until the jobs have finished")
