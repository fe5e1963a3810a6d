"""What a change would cost the people in a cluster, and how that is put to the user."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum

from gkenap.addons import addon_types
from gkenap.change.jobs import LiveJob, is_finished
from gkenap.change.live import SERVICES, Live
from gkenap.errors import Problem, first_few
from gkenap.kube import labels
from gkenap.kube.fields import mappings_at
from gkenap.kube.helm import release_of, release_recorded_in
from gkenap.kube.kinds import CLUSTER_QUEUE, JOB, JOB_RECORD, JOBSET, LOCAL_QUEUE, NAMESPACE, POD, SECRET, VOLUME_TYPES
from gkenap.kube.objects import Key, KubeObject, key_of
from gkenap.kube.records import job_of_record

CONFIRM = "GKENAP_DELETE_JOBS"
_NAMES_SHOWN, _CAUSES_SHOWN = 36, 6
_WORKLOADS = (*((version.rpartition("/")[0], kind) for version, kind in SERVICES), ("batch", "CronJob"), POD)
_SYSTEM_NAMESPACES = ("kube-", "gke-", "gmp-")


class Effect(Enum):
    """What becomes of the thing. Once confirmed, a job that is deleted or stranded is deleted first."""

    DELETED = "delete"
    STRANDED = "strand"
    INTERRUPTED = "interrupt"
    EXPOSED = "expose"


@dataclass(frozen=True)
class Loss:
    """One job, volume or other object that an edit would cost."""

    what: Key
    effect: Effect
    cause: str
    """The edit, as the subject of a sentence."""
    fix: str


def is_set(variable: str) -> bool:
    """Whether an environment variable is switched on."""
    return os.environ.get(variable, "").lower() in ("1", "true", "yes")


def describe(key: Key) -> str:
    """An object's kind and name, for people."""
    if key.type == JOB_RECORD:
        return f"the record of {key.namespace}/{job_of_record(key.name)}"
    return ("volume" if key.type in VOLUME_TYPES else key.kind) + " " + "/".join(filter(None, key[2:]))


def refusals(losses: Iterable[Loss]) -> list[Problem]:
    """One problem for each cause, short enough for a screen, and last how to confirm. Each thing is named once."""
    grouped: dict[tuple[str, Effect, str], list[str]] = defaultdict(list)
    named: set[Key] = set()
    for loss in losses:
        if loss.what not in named:
            named.add(loss.what)
            grouped[loss.cause, loss.effect, loss.fix].append(describe(loss.what))
    groups = list(grouped.items())
    shown = _NAMES_SHOWN // min(len(groups) or 1, _CAUSES_SHOWN + 1)
    problems = [
        Problem(cause, f"would {effect.value} {first_few(names, shown)}", fix)
        for (cause, effect, fix), names in groups[:_CAUSES_SHOWN]
    ]
    if rest := [name for _, names in groups[_CAUSES_SHOWN:] for name in names]:
        problems.append(Problem(f"{len(groups) - _CAUSES_SHOWN} more edits", f"would cost {first_few(rest, shown)}"))
    last = Problem("gkenap changed nothing", f"to accept these losses, run again with {CONFIRM}=true")
    return [*problems, last] if problems else []


@dataclass(frozen=True)
class Deletion:
    """Objects that a run deletes; or with `whole_cluster`, the cluster and all that is in it."""

    keys: Collection[Key]
    owner: str
    whole_cluster: str = ""
    """The edit that deletes the cluster."""
    edit: str = ""
    """The one edit that deletes all of `keys`, where there is one."""
    destroy: bool = False
    """Whoever destroys a stack means its teams' Secrets, finished jobs and records to go."""
    remade: Collection[Key] = ()
    """Those of `keys` that are created again."""
    releases: Collection[Key] = ()
    """The stack's Helm releases, whose objects are not others'."""

    def including(self, keys: Iterable[Key]) -> "Deletion":
        return replace(self, keys={*self.keys, *keys})

    def loss(self, what: Key, through: Key | None = None) -> Loss | None:
        """The loss of an object that is deleted itself, with its namespace or `through` its owner; else None."""
        key, clear_out = through or what, "let any jobs finish or cancel them, and move or delete the rest"
        if self.whole_cluster:
            cause, fix = self.whole_cluster, clear_out
        elif Key(*NAMESPACE, "", key.namespace) in self.keys:
            cause, fix = (
                f"removing the namespace {key.namespace}",
                f"{clear_out}, the jobs' records too; to rename a team, keep its `namespace`",
            )
        elif key in self.remade:
            cause = f"editing a fixed field of {describe(key)}, which makes it anew"
            fix = "undo that edit, and declare the new version under another name"
        elif key in self.keys:
            cause = "dropping objects from the manifests"
            fix = "declare them again until their jobs have finished and their data is copied"
        else:
            return None
        if self.edit and not self.whole_cluster:
            cause, fix = self.edit, clear_out
        if what.type == JOB_RECORD:
            records = f"jobrecords -n {what.namespace}"
            fix = f"save them with `kubectl get {records} -o yaml`, and then `kubectl delete {records} --all`"
        return Loss(what, Effect.DELETED, cause, fix)


def deletion_losses(live: Live, jobs: Collection[LiveJob], deletion: Deletion) -> Iterator[Loss]:
    """What goes with the deleted objects, and the jobs that would hang on a deleted queue."""
    # Those of `storage` only lead to data, which does not go with them.
    volumes = {key: body for key, body in live.of_type(*VOLUME_TYPES).items() if not body.label(labels.STORAGE)}
    for key in [*(job.key for job in jobs), *sorted(volumes)]:
        # A volume that is not the stack's goes with its claim, which is named.
        if (loss := deletion.loss(key)) and (key.namespace or key in deletion.keys):
            yield loss
    for key, claim in volumes.items():
        if (top := key_of(live.top_owner(claim))) in deletion.keys and (loss := deletion.loss(key, through=top)):
            yield loss
    yield from filter(None, map(deletion.loss, _as_listed(_belongings(live, deletion))))
    for job in jobs:
        for queue in (Key(*LOCAL_QUEUE, job.key.namespace, job.queue), Key(*CLUSTER_QUEUE, "", job.admitted_by)):
            if queue in deletion.keys:
                cause = deletion.edit or f"removing {describe(queue)}"
                fix = "let the jobs finish or cancel them" + ("" if deletion.edit else ", or keep a queue of that name")
                yield Loss(job.key, Effect.STRANDED, cause, fix)


def _as_listed(keys: set[Key]) -> list[Key]:
    """The keys in order, with the many records last, and without the record of a job that is named itself."""
    jobs = {(key.namespace, key.name) for key in keys if key.type == JOBSET}
    records = {key for key in keys if key.type == JOB_RECORD}
    return sorted(keys - records) + sorted(
        key for key in records if (key.namespace, job_of_record(key.name)) not in jobs
    )


def _belongings(live: Live, deletion: Deletion) -> set[Key]:
    """What others keep in the namespaces that go: workloads, finished jobs, records, Secrets and ConfigMaps."""
    if deletion.destroy and deletion.whole_cluster:
        return set()
    types = _WORKLOADS if deletion.destroy else (*_WORKLOADS, JOBSET, JOB, JOB_RECORD, SECRET, ("", "ConfigMap"))

    def is_others(key: Key, body: KubeObject) -> bool:
        home = live.find(Key(*NAMESPACE, "", key.namespace))
        of_the_system = key.namespace.startswith(_SYSTEM_NAMESPACES) or key.name == "kube-root-ca.crt"
        # Add-ons make objects of their own in their namespaces, which only a new cluster takes away.
        of_an_addon = home.label(labels.SOURCE) in addon_types()
        of_a_chart = (release_of(body) or release_recorded_in(body)) in deletion.releases
        return not (of_the_system or of_an_addon or of_a_chart or body.label(labels.OWNER) == deletion.owner)

    tops = (live.top_owner(body) for key, body in live.of_type(*types).items() if deletion.loss(key))
    return {
        key
        for body in tops
        if is_others(key := key_of(body), body)
        and deletion.loss(key)
        and not (is_finished(body) and mappings_at(body, "metadata", "ownerReferences"))
    }
