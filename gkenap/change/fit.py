"""Whether a live job could start on an idle cluster: asked before and after an edit, to see what it takes away."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from gkenap import labels
from gkenap.catalog.allocatable import usable
from gkenap.catalog.machines import GPU, TPU, Machine
from gkenap.change.jobs import LiveJob, PodSet
from gkenap.diagnosis.pods import selector, tolerates
from gkenap.install.objects import LOCAL_QUEUE, Json, key_of, selects
from gkenap.plan.own_queues import queue_quotas
from gkenap.profile import Flavor, Profile, Quota
from gkenap.quantities import Resources, describe_amount


class Queues:
    """A cluster's Kueue objects, as they are or as they will be."""

    def __init__(self, objects: Iterable[Json]) -> None:
        self.specs: dict[str, dict[str, Json]] = defaultdict(dict)
        self._targets: dict[tuple[str, str], str] = {}
        self._quotas: dict[str, dict[str, Quota]] = {}
        for body in objects:
            key, spec = key_of(body), body.get("spec") or {}
            self.specs[key.kind][key.name] = spec
            if key.type == LOCAL_QUEUE:
                self._targets[key.namespace, key.name] = spec.get("clusterQueue", "")

    def cluster_queue(self, job: LiveJob) -> str:
        """The ClusterQueue that would take the job; empty if none would."""
        name = self._targets.get((job.key.namespace, job.queue), "")
        admits = self.specs["ClusterQueue"].get(name, {}).get("namespaceSelector")
        known = {labels.NAMESPACE_NAME: job.key.namespace}
        return name if admits is not None and selects(admits, known, complete=False) else ""

    def quotas(self, cluster_queue: str) -> dict[str, Quota]:
        """By flavor."""
        if cluster_queue not in self._quotas:
            exists = cluster_queue in self.specs["ClusterQueue"]
            self._quotas[cluster_queue] = queue_quotas(cluster_queue, self.specs) if exists else {}
        return self._quotas[cluster_queue]

    def suitable(self, job: LiveJob, pods: PodSet) -> dict[str, Quota]:
        """The flavors of the job's queue that Kueue may give to these Pods."""
        wanted = selector(pods.template)
        return {
            name: quota
            for name, quota in self.quotas(self.cluster_queue(job)).items()
            if all(wanted.get(key, value) == value for key, value in quota.node_labels.items())
            and all(
                taint["effect"] == "PreferNoSchedule"
                or tolerates(pods.template, taint["key"], taint.get("value", ""), taint["effect"])
                for taint in quota.node_taints
            )
        }


def queue_obstacle(job: LiveJob, queues: Queues) -> str:
    """Why Kueue would never admit the job, as the subject of a sentence; empty if it could."""
    if not job.queue:
        return ""
    if not (name := queues.cluster_queue(job)):
        return f"leaving the queue {job.key.namespace}/{job.queue} with no ClusterQueue"
    for flavors, asked in _totals((tuple(queues.suitable(job, pods)), pods) for pods in job.pod_sets):
        quotas = [queues.quotas(name)[flavor].maximum for flavor in flavors]
        if not quotas:
            return f"taking their flavor out of ClusterQueue {name}"
        best = {resource: max(quota.get(resource, 0) for quota in quotas) for resource in asked}
        if short := _short(asked, best, counts_pods=any("pods" in quota for quota in quotas)):
            return f"lowering the quota of ClusterQueue {name} to {describe_amount(short, best[short])}"
    return ""


def hardware_obstacle(job: LiveJob, profile: Profile, queues: Queues) -> str:
    """Why the job would never get its machines, as the subject of a sentence; empty if it could."""
    placed = [(tuple(hosts(job, pods, profile, queues)), pods) for pods in job.pod_sets]
    for flavors, asked in _totals(placed):
        quotas = [profile.flavors[flavor].quota for flavor in flavors]
        if not quotas:
            return f"removing or changing {_hardware(next(pods for found, pods in placed if not found))}"
        shorts = [_short(asked, {name: quota.get(name, asked[name]) for name in asked}) for quota in quotas]
        if all(shorts):
            return f"lowering the limit of {flavors[0]} to {describe_amount(shorts[0], quotas[0][shorts[0]])}"
    return ""


def hosts(job: LiveJob, pods: PodSet, profile: Profile, queues: Queues) -> list[str]:
    """The plan's flavors whose machines can run these Pods."""
    charged = queues.quotas(queues.cluster_queue(job)) if profile.queueing == "generated" and job.queue else None
    return [
        name
        for name, flavor in profile.flavors.items()
        if (charged is None or name in charged) and _can_host(flavor, pods, profile)
    ]


def _can_host(flavor: Flavor, pods: PodSet, profile: Profile) -> bool:
    wanted, request = selector(pods.template), pods.request
    named = {"class": wanted.get(labels.COMPUTE_CLASS), "pool": wanted.get(labels.NODE_POOL)}
    if (flavor.kind in named or any(named.values())) and named.get(flavor.kind) != flavor.name:
        return False
    if flavor.topology and wanted.get(labels.TPU_TOPOLOGY, flavor.topology) != flavor.topology:
        return False
    if flavor.kind == "general":
        return not (request.get(GPU) or request.get(TPU))

    def suits(machine: Machine) -> bool:
        has = {
            labels.INSTANCE_TYPE: machine.instance_type,
            labels.MACHINE_FAMILY: machine.family,
            labels.ACCELERATOR: machine.accelerator,
            labels.TPU_ACCELERATOR: machine.accelerator,
            labels.ARCH: machine.arch,
        }
        room = {GPU: 0, TPU: 0} | usable(machine, profile.daemonset_reserve)
        return (
            all(wanted.get(key, value) == value for key, value in has.items())
            and all(amount <= room.get(name, amount) for name, amount in request.items())
            and bool(not machine.device or request.get(machine.device) or any(named.values()))
        )

    return any(suits(profile.all_machines[name]) for name in flavor.machines)


def _hardware(pods: PodSet) -> str:
    wanted = selector(pods.template)
    names = {labels.COMPUTE_CLASS: "the class {}", labels.NODE_POOL: "the pool {}", labels.INSTANCE_TYPE: "{}"}
    return next((text.format(wanted[key]) for key, text in names.items() if key in wanted), "their hardware")


def _totals(placed: Iterable[tuple[tuple[str, ...], PodSet]]) -> Iterator[tuple[tuple[str, ...], Resources]]:
    """What the Pods that have the same choice of flavors ask for together."""
    sums: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for flavors, pods in placed:
        sums[flavors].update({name: amount * pods.count for name, amount in {**pods.request, "pods": 1}.items()})
    return ((flavors, dict(asked)) for flavors, asked in sums.items())


def _short(asked: Resources, quota: Mapping[str, int], *, counts_pods: bool = True) -> str:
    """The resource that runs out, an accelerator before any other; empty if none does."""
    short = [name for name in asked if asked[name] > quota[name] and (counts_pods or name != "pods")]
    return min(short, key=lambda name: (name in ("cpu", "memory"), name), default="")
