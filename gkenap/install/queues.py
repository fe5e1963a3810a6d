"""Kueue's flavors and queues, from the Profile."""

from collections.abc import Iterator, Mapping
from typing import Any

from gkenap.flavors import flavors_of
from gkenap.flavors.queues import covered_resources
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.kinds import KUEUE_API
from gkenap.kube.objects import new_object
from gkenap.kube.resources import GPU, TPU, Resources, to_quantity
from gkenap.profile import Profile, Queue, Team

COHORT = "gkenap"
QUEUED_PROVISIONING = "queued-provisioning"


def queue_objects(profile: Profile) -> Iterator[Json]:
    """The generated flavors, priorities and queues."""
    for flavor in flavors_of(profile).values():
        yield new_object(KUEUE_API, "ResourceFlavor", flavor.name, spec=flavor.kueue_spec())
    for name, value in profile.priorities.items():
        yield new_object(KUEUE_API, "WorkloadPriorityClass", name, value=value)
    if any(flavor.queued for flavor in profile.flavors.values()):
        yield from _admission_check()
    yield from _unclaimed_quota(profile)
    for team in profile.teams.values():
        for queue in team.queues:
            yield new_object(KUEUE_API, "ClusterQueue", queue.cluster_queue, spec=_queue_spec(profile, team, queue))
            yield new_object(
                KUEUE_API, "LocalQueue", queue.name, team.namespace, spec={"clusterQueue": queue.cluster_queue}
            )


def _queue_spec(profile: Profile, team: Team, queue: Queue) -> Json:
    borrowing = {
        name: quota.maximum - quota.guaranteed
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
    """The one resource group of a ClusterQueue or the Cohort, from its quotas and borrowing limits by flavor."""
    covered = list(covered_resources(nominal.values()))

    def entry(flavor: str, resource: str) -> dict[str, Any]:
        quota = {"name": resource, "nominalQuota": to_quantity(resource, nominal[flavor].get(resource, 0))}
        if resource in borrowing.get(flavor, {}):
            quota["borrowingLimit"] = to_quantity(resource, borrowing[flavor][resource])
        return quota

    flavors = [{"name": name, "resources": [entry(name, resource) for resource in covered]} for name in nominal]
    return {"coveredResources": covered, "flavors": flavors}


def _unclaimed_quota(profile: Profile) -> Iterator[Json]:
    """The Cohort, with the quota that no team is guaranteed, so that all can borrow it."""
    left = {name: flavor.quota for name, flavor in profile.flavors.items()}
    for queue in (queue for team in profile.teams.values() for queue in team.queues):
        for name, quota in queue.quotas.items():
            left[name] = left[name] - quota.guaranteed
    # Dividing the allowance leaves crumbs of memory and no CPU.
    if spare := {name: quota for name, quota in left.items() if quota["cpu"] > 0}:
        yield new_object(KUEUE_API, "Cohort", COHORT, spec={"resourceGroups": [_group(spare, {})]})


def _admission_check() -> Iterator[Json]:
    config = {"provisioningClassName": "queued-provisioning.gke.io", "managedResources": [GPU, TPU]}
    yield new_object(KUEUE_API, "ProvisioningRequestConfig", QUEUED_PROVISIONING, spec=config)
    parameters = {"apiGroup": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", "name": QUEUED_PROVISIONING}
    check = {"controllerName": "kueue.x-k8s.io/provisioning-request", "parameters": parameters}
    yield new_object(KUEUE_API, "AdmissionCheck", QUEUED_PROVISIONING, spec=check)
