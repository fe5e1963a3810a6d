"""Whether a job could start on an idle cluster, by the live queues and the stand-in autoscaler. It uses no gkenap."""

from collections import Counter

from sandbox import classes, labels, steering
from sandbox.api import dig
from sandbox.fit import quantity, requests, tolerates
from sandbox.scale_up import nodes_for
from tests.e2e.edits.kube import holds

KUEUE = "/apis/kueue.x-k8s.io/v1beta2"


class IdleCluster:
    def __init__(self, kube, cluster):
        def by_name(path):
            return {(each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in kube.items(path)}

        self._cluster = cluster
        self._local, self._queues, self._cohorts, self._flavors = (
            by_name(f"{KUEUE}/{kind}") for kind in ("localqueues", "clusterqueues", "cohorts", "resourceflavors")
        )
        self._classes = by_name("/apis/cloud.google.com/v1/computeclasses")

    def obstacle(self, workload):
        """Why the Workload would wait for ever, or an empty string."""
        local = self._local.get((workload["metadata"]["namespace"], workload["spec"]["queueName"]))
        queue = self._queues.get((None, dig(local, "spec.clusterQueue")))
        if not holds(queue, "Active") or any(dig(each, "metadata.deletionTimestamp") for each in (local, queue)):
            return "it has no active queue"
        (pods,) = workload["spec"]["podSets"]
        spec, count = pods["template"]["spec"], pods["count"]
        admitted = [placed for name in _quotas(queue) if (placed := self._admitted(queue, name, spec, count))]
        if not admitted:
            return f"no flavor of {queue['metadata']['name']} has the quota"
        return "" if any(self._has_machines(each, count) for each in admitted) else "it would get no machines"

    def _admitted(self, queue, name, spec, count):
        """The Pod's spec as Kueue would start it under this flavor, or None."""
        flavor, selector = self._flavors[None, name].get("spec", {}), spec.get("nodeSelector", {})
        marks = flavor.get("nodeLabels", {})
        if any(selector.get(key, value) != value for key, value in marks.items()):
            return None
        if not all(tolerates(spec, taint) for taint in flavor.get("nodeTaints", ())):
            return None
        own, cohort = _quotas(queue)[name], queue["spec"].get("cohortName")
        lenders = [each for each in self._queues.values() if cohort and each["spec"].get("cohortName") == cohort]
        lenders = [*(lenders or [queue]), self._cohorts.get((None, cohort))]
        for resource, amount in requests(spec).items():
            if resource == "pods" and resource not in own:
                continue
            if resource not in own:
                return None
            most = sum(
                quantity(_quotas(each).get(name, {}).get(resource, {}).get("nominalQuota", "0")) for each in lenders
            )
            if "borrowingLimit" in own[resource]:
                most = min(most, quantity(own[resource]["nominalQuota"]) + quantity(own[resource]["borrowingLimit"]))
            if amount * count > most * (1000 if resource == "cpu" else 1):
                return None
        tolerations = [*spec.get("tolerations", ()), *flavor.get("tolerations", ())]
        return spec | {"nodeSelector": selector | marks, "tolerations": tolerations}

    def _has_machines(self, spec, count):
        needs = requests(spec)
        for pool in self._pools(spec):
            for room in (room for room in map(pool.room, pool.zones) if not room.objection(spec, needs)):
                nodes = nodes_for(count, needs, room, pool)
                sizes = [(each, each.minimum) for each in self._cluster.pools if each.name != pool.name]
                used = Counter()
                for each, size in (*sizes, (pool, nodes)):
                    used.update({name: amount * size for name, amount in each.machine.against_limits().items()})
                if nodes <= pool.maximum and all(used[name] <= most for name, most in self._cluster.limits.items()):
                    return True
        return False

    def _pools(self, spec):
        yield from self._cluster.pools
        for wish in steering.wishes(spec):
            try:
                if name := wish.get(labels.COMPUTE_CLASS):
                    yield from classes.pools_for(spec, wish, self._classes.get((None, name), {}), self._cluster)
                else:
                    yield from steering.pools_for(spec, wish, self._cluster)
            except steering.Refusal:
                continue


def _quotas(holder):
    return {
        flavor["name"]: {each["name"]: {key: str(value) for key, value in each.items()} for each in flavor["resources"]}
        for group in dig(holder, "spec.resourceGroups", ())
        for flavor in group["flavors"]
    }
