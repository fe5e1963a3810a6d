"""For each cause that only `doctor` reports: words that it must say, evidence that shows it, and near misses."""

from gkenap import labels
from tests.unit.diagnosis import builders as b
from tests.unit.diagnosis.builders import GPU, L4, PROFILE, ago, cond, gke, thing, world


def queue(*conditions, name="vision", gpus=2, **more):
    flavor = {"name": "l4", "resources": [{"name": GPU, "nominalQuota": str(gpus)}]}
    return thing("ClusterQueue", name, "", *conditions, resourceGroups=[{"flavors": [flavor]}], **more)


def resident(name="metrics-server", namespace="kube-system", controller="ReplicaSet", cpu="100m", evictable=None):
    meta = {
        "ownerReferences": [{"kind": controller}] if controller else [],
        "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": evictable} if evictable else {},
    }
    containers = [{"resources": {"requests": {"cpu": cpu}}}]
    return thing("Pod", name, namespace, meta=meta, nodeName="node-0", containers=containers)


INACTIVE = cond(
    "Active", False, "FlavorNotFound", "Can't admit new workloads: references missing ResourceFlavor(s): l4."
)
DELETED = {"deletionTimestamp": ago(5)}
SYSTEM = {labels.NODE_POOL: labels.SYSTEM_POOL}

CASES = {
    "login-failed": ("expired", world(probes={"login": "your login may have expired"}), world(probes={"login": ""})),
    "tool-missing": ("--stack", world(probes={"missing_tools": ["pulumi"]}), world(probes={"missing_tools": []})),
    "queues-missing": (
        "Queue",
        [world(queue(name="other"), profile=PROFILE), world(searched=["LocalQueue/ns"], profile=PROFILE)],
        [world(queue(), profile=PROFILE), world(profile=PROFILE)],
    ),
    "queues-terminating": (
        "held by ns/big",
        world(queue(meta=DELETED), b.holder("big")),
        world(queue(), b.holder("big")),
    ),
    "queues-inactive": ("missing ResourceFlavor", world(queue(INACTIVE)), world(queue(INACTIVE, meta=DELETED))),
    "classes-broken": (
        "MachineTypeNotFound",
        world(b.compute_class(conditions=[cond("RuleMisconfigured", True, "MachineTypeNotFound")])),
        world(b.compute_class(conditions=[cond("Health")], suspended={0: "OutOfResources"})),
    ),
    "limits-drift": (
        "nvidia-l4: 0 live, 4 planned",
        world(cluster=gke({"cpu": 100, "memory": 400}), profile=PROFILE),
        [world(cluster=gke(), profile=PROFILE), world(profile=PROFILE)],
    ),
    "quota-drift": (
        f"5 {GPU} in the queues",
        world(queue(), queue(name="speech", gpus=3), profile=PROFILE),
        world(queue(), queue(name="speech"), profile=PROFILE),
    ),
    "autoscaler-unhealthy": (
        "unready",
        world(b.autoscaler_status(clusterWide={"health": {"status": "Unhealthy"}})),
        world(b.autoscaler_status(clusterWide={"health": {"status": "Healthy"}})),
    ),
    "autoscaler-delayed": (
        "slow",
        [world(b.in_backoff("group", "QUOTA_EXCEEDED")), world(cluster=gke(), operations=[b.operation()])],
        world(cluster=gke(), operations=[b.operation(status="DONE")]),
    ),
    "nodes-not-ready": (
        "node-0, for 20m",
        [world(b.silent(b.node())), world(b.silent(b.node(), "False"))],
        [world(b.silent(b.node(), age=3)), world(b.silent(b.node(), "True"))],
    ),
    "nodes-without-driver": (
        "node-0",
        world(b.node(more_labels=L4, age=16)),
        [
            world(b.node(more_labels=L4, age=3)),
            world(b.node(more_labels=L4, gpus=1)),
            world(b.silent(b.node(more_labels=L4))),
        ],
    ),
    "nodes-held-idle": (
        "node-0 is held by",
        [
            world(b.node(), one)
            for one in (resident(), resident("a", "ns", None), resident("a", "ns", evictable="false"))
        ],
        [
            *(
                world(b.node(), one)
                for one in (resident(controller="DaemonSet"), resident(evictable="true"), resident(cpu="3"))
            ),
            world(b.node(), resident(), b.placed()),
            world(b.node(more_labels=SYSTEM), resident()),
        ],
    ),
    "nodes-idle": ("ns/web", world(b.node(), resident("web", "ns")), [world(b.node(), resident()), world(b.node())]),
}
