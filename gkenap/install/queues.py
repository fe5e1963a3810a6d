"""Kueue's flavors and queues, from the Profile."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from gkenap import labels
from gkenap.catalog.machines import TPU
from gkenap.install.objects import Json, new_object
from gkenap.profile import Flavor, Profile, Queue, Team
from gkenap.quantities import Resources, to_quantity

COHORT = "gkenap"
QUEUED_PROVISIONING = "queued-provisioning"


def queue_objects(profile: Profile) -> Iterator[Json]:
    for flavor in profile.flavors.values():
        yield new_object(labels.KUEUE_API, "ResourceFlavor", flavor.name, spec=_flavor_spec(profile, flavor))
    for name, value in profile.priorities.items():
        yield new_object(labels.KUEUE_API, "WorkloadPriorityClass", name, value=value)
    if any(flavor.queued for flavor in profile.flavors.values()):
        yield from _admission_check()
    yield from _unclaimed_quota(profile)
    for team in profile.teams.values():
        for queue in team.queues:
            yield new_object(
                labels.KUEUE_API, "ClusterQueue", queue.cluster_queue, spec=_queue_spec(profile, team, queue)
            )
            yield new_object(
                labels.KUEUE_API, "LocalQueue", queue.name, team.namespace, spec={"clusterQueue": queue.cluster_queue}
            )


def _taint(key: str, value: str) -> dict[str, str]:
    return {"key": key, "value": value, "effect": "NoSchedule"}


def _flavor_spec(profile: Profile, flavor: Flavor) -> Json:
    """Kueue's versions differ in how a selector meets a label that a flavor lacks; taints work the same in all."""
    if flavor.kind == "general":
        return {}
    if flavor.kind == "class":
        return {"nodeLabels": {labels.COMPUTE_CLASS: flavor.name}}
    if flavor.kind == "pool":
        return {"nodeLabels": {labels.NODE_POOL: flavor.name}}
    machine = profile.machines[flavor.machines[0]]
    accelerator = {labels.TPU_ACCELERATOR if machine.device == TPU else labels.ACCELERATOR: machine.accelerator}
    if flavor.queue != labels.DEFAULT_QUEUE:
        pinned = {labels.INSTANCE_TYPE: machine.instance_type, labels.MACHINE_FAMILY: machine.family}
        return {"nodeLabels": pinned | (accelerator if machine.accelerator else {})}
    # No instance type here: in Kueue 0.17.0 that key would shut pinned CPU jobs out of the allowance's flavor.
    twins = [
        other
        for other in profile.flavors.values()
        if other.queue == flavor.queue
        and other.machines
        and profile.machines[other.machines[0]].accelerator == machine.accelerator
    ]
    apart = [_taint(labels.FLAVOR, flavor.name)] if len(twins) > 1 else []
    return {"nodeLabels": accelerator, "nodeTaints": [_taint(machine.device, "present"), *apart]}


def _queue_spec(profile: Profile, team: Team, queue: Queue) -> Json:
    borrowing = {
        name: {resource: quota.maximum[resource] - amount for resource, amount in quota.guaranteed.items()}
        for name, quota in queue.quotas.items()
        if quota.maximum != profile.flavors[name].quota
    }
    spec: Json = {
        "cohortName": COHORT,
        "namespaceSelector": {"matchLabels": {labels.NAMESPACE_NAME: team.namespace}},
        "preemption": {
            "reclaimWithinCohort": "Any",
            "withinClusterQueue": "LowerPriority",
            # Without it, a job larger than its team's guarantee could preempt nothing. It never takes a guarantee.
            "borrowWithinCohort": {"policy": "LowerPriority"},
        },
        "resourceGroups": [_group({name: quota.guaranteed for name, quota in queue.quotas.items()}, borrowing)],
    }
    if any(profile.flavors[name].queued for name in queue.quotas):
        spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": QUEUED_PROVISIONING}]}
    return spec


def _group(nominal: Mapping[str, Resources], borrowing: Mapping[str, Resources]) -> Json:
    """One group, so that all of a Pod's resources come from the same flavor."""
    covered = list(dict.fromkeys(resource for quota in nominal.values() for resource in quota))

    def entry(flavor: str, resource: str) -> dict[str, Any]:
        quota = {"name": resource, "nominalQuota": to_quantity(resource, nominal[flavor].get(resource, 0))}
        if resource in borrowing.get(flavor, {}):
            quota["borrowingLimit"] = to_quantity(resource, borrowing[flavor][resource])
        return quota

    flavors = [{"name": name, "resources": [entry(name, resource) for resource in covered]} for name in nominal]
    return {"coveredResources": covered, "flavors": flavors}


def _unclaimed_quota(profile: Profile) -> Iterator[Json]:
    """What no team is guaranteed belongs to the cohort, so that all can borrow it."""
    left = {name: Counter(flavor.quota) for name, flavor in profile.flavors.items()}
    for queue in (queue for team in profile.teams.values() for queue in team.queues):
        for name, quota in queue.quotas.items():
            left[name].subtract(quota.guaranteed)
    # Dividing the allowance leaves crumbs of memory and no CPU.
    if spare := {name: dict(quota) for name, quota in left.items() if quota["cpu"] > 0}:
        yield new_object(labels.KUEUE_API, "Cohort", COHORT, spec={"resourceGroups": [_group(spare, {})]})


def _admission_check() -> Iterator[Json]:
    config = {"provisioningClassName": "queued-provisioning.gke.io", "managedResources": ["nvidia.com/gpu", TPU]}
    yield new_object(labels.KUEUE_API, "ProvisioningRequestConfig", QUEUED_PROVISIONING, spec=config)
    parameters = {"apiGroup": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", "name": QUEUED_PROVISIONING}
    check = {"controllerName": "kueue.x-k8s.io/provisioning-request", "parameters": parameters}
    yield new_object(labels.KUEUE_API, "AdmissionCheck", QUEUED_PROVISIONING, spec=check)
