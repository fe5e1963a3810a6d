"""For each cause in the class, NAP and Compute Engine layers: words, evidence that shows it, and near misses."""

from gkenap.kube import labels
from tests.unit.diagnosis import builders as b
from tests.unit.diagnosis.builders import IN_CLASS, PROFILE, cond, gke, waiting, world
from tests.unit.diagnosis.job_cases import BACKOFF, STOCKOUT

MISCONFIGURED = cond("RuleMisconfigured", True, "NodePoolNotExist", "Node pool old does not exist.")


def failure(cause, name, log_id, code):
    """Shown by an event, by the log, by the class or by the status ConfigMap."""
    hits = [
        world(waiting(), b.failed_scale_up(cause)),
        world(waiting(), logs=b.logged_failure(f"scale.up.error.{log_id}")),
        world(waiting(IN_CLASS), b.declined(), b.compute_class(suspended={0: name})),
        world(b.gpu_pod(), b.declined(BACKOFF), b.in_backoff("gke-ml-nap-g2-standard-4-gpu1-grp", code)),
    ]
    misses = [
        world(waiting(), b.failed_scale_up(cause), b.triggered()),
        world(waiting(), b.failed_scale_up(cause, age=50)),
        world(waiting(), logs=b.logged_failure(f"scale.up.error.{log_id}", controller="other")),
        world(b.gpu_pod(), b.declined(BACKOFF), b.in_backoff("gke-ml-nap-g2-standard-48-gpu4-grp", code)),
    ]
    return hits, misses


MARK = {"key": labels.COMPUTE_CLASS, "value": "cheap", "effect": "NO_SCHEDULE"}
MARKED = {"name": "own", "config": {"labels": IN_CLASS, "taints": [MARK]}}
MANUAL = b.compute_class(nodePoolAutoCreation={})
BY_POOL = b.compute_class({"nodepools": ["own"]})
SPOT_FIRST = [{"machineType": "n2-standard-4", "spot": True}, {"machineType": "n2-standard-4"}]
ON_CLASS = b.placed(nodeSelector=IN_CLASS)
PREFERENCE = {"matchExpressions": [{"key": labels.COMPUTE_CLASS, "operator": "In", "values": ["cheap"]}]}
PREFERS = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"preference": PREFERENCE}]}}
CLASSES = {
    "class-unsupported": (
        "1.30.3-gke.1451000",
        world(waiting(IN_CLASS), cluster=gke(version="1.30.3-gke.1225000")),
        world(waiting(IN_CLASS), cluster=gke(version="1.30.3-gke.1451000")),
    ),
    "class-missing": (
        "cheap does not exist",
        [
            world(waiting(IN_CLASS), searched=["ComputeClass"]),
            world(waiting(IN_CLASS), logs=b.logged_refusal("no.scale.up.nap.ccc.not.found", "cheap")),
        ],
        [world(waiting(IN_CLASS)), world(waiting({labels.COMPUTE_CLASS: "Balanced"}), b.compute_class())],
    ),
    "class-pool-unmarked": (
        "--node-taints=cloud.google.com/compute-class=cheap:NoSchedule",
        world(waiting(IN_CLASS), BY_POOL, cluster=gke(pools=[{"name": "own", "config": {"labels": IN_CLASS}}])),
        world(waiting(IN_CLASS), BY_POOL, cluster=gke(pools=[MARKED])),
    ),
    "class-auto-creation-off": (
        "nodePoolAutoCreation",
        [world(waiting(IN_CLASS), MANUAL, cluster=gke()), world(waiting(IN_CLASS), MANUAL, b.declined())],
        [world(waiting(IN_CLASS), MANUAL, cluster=gke(pools=[MARKED])), world(waiting(IN_CLASS), MANUAL)],
    ),
    "class-needs-nap": (
        "NAP is off",
        world(waiting(IN_CLASS), b.compute_class(), cluster=gke({}, "1.33.2-gke.1")),
        world(waiting(IN_CLASS), b.compute_class(), cluster=gke({}, "1.33.3-gke.1136000")),
    ),
    "class-unhealthy": (
        "Create the node pool",
        [
            world(waiting(IN_CLASS), b.compute_class(conditions=[cond("Health", False), MISCONFIGURED])),
            world(waiting(IN_CLASS), b.compute_class(conditions=[cond("Health", False, "NodePoolNotExist")])),
        ],
        world(waiting(IN_CLASS), b.compute_class(conditions=[cond("Health"), MISCONFIGURED | {"status": "False"}])),
    ),
    "class-without-gpus": (
        "no priority of cheap has GPUs",
        world(b.gpu_pod(IN_CLASS), b.compute_class()),
        world(b.gpu_pod(IN_CLASS), b.compute_class({"machineFamily": "n2"}, {"machineType": "g2-standard-4"})),
    ),
    "class-not-selected": (
        "compute-class: cheap",
        [world(b.placed(affinity=PREFERS)), world(waiting(tolerations=[MARK]))],
        world(b.placed(affinity=PREFERS, nodeSelector=IN_CLASS)),
    ),
    "class-exhausted": (
        "ScaleUpAnyway",
        world(waiting(IN_CLASS), b.compute_class(*SPOT_FIRST, suspended={0: "OutOfResources", 1: "QuotaExceeded"})),
        world(waiting(IN_CLASS), b.compute_class(*SPOT_FIRST, suspended={0: "OutOfResources"})),
    ),
    "class-scales-up-anyway": (
        "DoNotScaleUp",
        [
            world(ON_CLASS, b.node(priority="ccc_scale_up_anyway")),
            world(b.gpu_pod(IN_CLASS), b.compute_class({"machineFamily": "g2"}), cluster=gke(version="1.32.4")),
        ],
        world(b.gpu_pod(IN_CLASS), b.compute_class({"machineFamily": "g2"}), cluster=gke(version="1.33.1")),
    ),
    "class-fell-back": (
        "priority 0 (n2-standard-4 spot): OutOfResources",
        world(ON_CLASS, b.node(priority="1"), b.compute_class(*SPOT_FIRST, suspended={0: "OutOfResources"})),
        [
            world(ON_CLASS, b.node(priority="0"), b.compute_class(*SPOT_FIRST)),
            world(ON_CLASS, b.node(priority="1"), b.compute_class({"priorityScore": 1}, {"priorityScore": 9})),
        ],
    ),
    "class-no-migration": (
        "active_migration",
        world(ON_CLASS, b.node(priority="1"), b.compute_class(*SPOT_FIRST)),
        world(
            ON_CLASS, b.node(priority="1"), b.compute_class(*SPOT_FIRST, activeMigration={"optimizeRulePriority": True})
        ),
    ),
    "class-spot": (
        "Spot",
        [
            world(waiting(IN_CLASS), STOCKOUT, b.compute_class(SPOT_FIRST[0])),
            world(waiting(IN_CLASS, tolerations=[{"key": labels.SPOT, "value": "true"}]), b.compute_class()),
        ],
        world(waiting(IN_CLASS), STOCKOUT, b.compute_class(*SPOT_FIRST)),
    ),
}

IN_POOL = waiting({labels.NODE_POOL: "nap-1"})
SMALL = {"cpu": 8, "memory": 400, "nvidia-l4": 4}
SLICE = {
    labels.TPU_ACCELERATOR: "tpu-v5-lite-podslice",
    labels.TPU_TOPOLOGY: "4x4",
    labels.INSTANCE_TYPE: "ct5lp-hightpu-4t",
}
TPU_POD = waiting(SLICE, {"google.com/tpu": "4"}, tolerations=[{"operator": "Exists"}])
N2 = {labels.INSTANCE_TYPE: "n2-standard-4"}
ARM = {labels.MACHINE_FAMILY: "t2a"}
NAP = {
    "pool-missing": (
        "There are: own",
        world(IN_POOL, cluster=gke(pools=[MARKED])),
        [
            world(IN_POOL),
            world(IN_POOL, cluster=gke(pools=[{"name": "nap-1"}])),
            world(IN_POOL, b.node(), cluster=gke(pools=[MARKED])),
        ],
    ),
    "family-not-selected": (
        "machine-family: n2",
        world(waiting(N2), b.declined(), cluster=gke()),
        [
            world(waiting(N2), cluster=gke()),
            world(waiting(N2), b.declined(), b.node("n2-standard-4"), cluster=gke()),
            world(waiting(N2 | {labels.MACHINE_FAMILY: "n2"}), b.declined(), cluster=gke()),
            world(waiting({labels.INSTANCE_TYPE: "e2-standard-4"}), b.declined(), cluster=gke()),
            world(b.gpu_pod(), b.declined(), cluster=gke()),
        ],
    ),
    "missing-toleration": (
        "Add to the Pod's tolerations",
        [
            world(waiting(IN_CLASS), b.compute_class({"machineType": "a2-highgpu-1g"})),
            world(waiting({labels.SPOT: "true"}, tolerations=[{"operator": "Exists"}]), cluster=gke()),
            world(waiting({"example.com/team": "vision"}), cluster=gke()),
            world(waiting(ARM), b.declined()),
        ],
        [
            world(waiting(ARM, tolerations=[{"key": labels.ARCH, "value": "arm64"}]), b.declined()),
            world(waiting(IN_CLASS, tolerations=[b.TOLERATES_GPU]), b.compute_class({"machineType": "a2-highgpu-1g"})),
            world(waiting({"team": "vision"}), b.node(more_labels={"team": "vision"}), cluster=gke()),
        ],
    ),
    "pool-full": (
        "max_nodes",
        world(IN_POOL, b.node(), cluster=gke(pools=[{"name": "nap-1", "autoscaling": {"totalMaxNodeCount": 1}}])),
        world(
            IN_POOL,
            b.node(),
            cluster=gke(pools=[{"name": "nap-1", "locations": ["a", "b"], "autoscaling": {"maxNodeCount": 1}}]),
        ),
    ),
    "nap-off": (
        "NAP is off",
        [world(waiting(), cluster=gke({})), world(waiting(), logs=b.logged_refusal("no.scale.up.nap.disabled"))],
        [
            world(waiting(), cluster=gke({}, pools=[{"autoscaling": {"enabled": True}}])),
            world(waiting(), cluster=gke(), logs=b.logged_refusal("no.scale.up.nap.disabled")),
        ],
    ),
    "no-accelerator-limit": (
        "autoprovisioning_machine_type: g2-standard-4",
        [
            world(b.gpu_pod(), cluster=gke({"cpu": 99}), profile=PROFILE),
            world(b.gpu_pod(), logs=b.logged_refusal("no.scale.up.nap.pod.gpu.no.limit.defined", "nvidia-l4")),
        ],
        world(b.gpu_pod(), cluster=gke(), logs=b.logged_refusal("no.scale.up.nap.pod.gpu.no.limit.defined")),
    ),
    "nap-refused": (
        "machine.family.unknown (n9)",
        world(waiting(), logs=b.logged_refusal("no.scale.up.nap.pod.machine.family.unknown", "n9")),
        [
            world(waiting(), logs=b.logged_refusal("no.scale.up.nap.pod.machine.family.unknown", controller="other")),
            world(waiting(), logs=b.logged_refusal("no.scale.up.nap.pod.machine.family.unknown", age=90)),
        ],
    ),
    "nap-blocked": (
        "lies with the cluster",
        [
            world(waiting(), logs=b.logged_refusal(f"no.scale.up.nap.{reason}"))
            for reason in ("node.groups.limit.reached", "no.locations.available", "pod.zonal.unexpected.error")
        ],
        [
            world(waiting(), logs=b.logged_refusal("no.scale.up.nap.pod.machine.family.unknown")),
            world(waiting(), STOCKOUT, logs=b.logged_refusal("no.scale.up.nap.node.groups.limit.reached")),
        ],
    ),
    "cluster-limit": (
        "cluster limit reached",
        [
            world(b.gpu_pod(), b.node(), b.node(name="more"), cluster=gke(SMALL)),
            world(TPU_POD, cluster=gke({"tpu-v5-lite-podslice": 15})),
            world(waiting(), b.declined("1 max cluster cpu, memory limit reached")),
            world(waiting(), b.declined('1 exceeded quota: "cluster-wide", resources: cpu')),
        ],
        [
            world(b.gpu_pod(), b.node(), cluster=gke(SMALL)),
            world(TPU_POD, cluster=gke({"tpu-v5-lite-podslice": 16})),
            world(b.gpu_pod(), b.node(), b.node(name="its-own"), b.triggered(), cluster=gke(SMALL)),
            world(b.gpu_pod(), b.node(), b.declined("1 max cluster cpu limit reached"), cluster=gke(SMALL)),
        ],
    ),
    "too-large": (
        "do not fit a 4-vCPU node",
        [world(b.gpu_pod(requests={"cpu": "4"})), world(b.gpu_pod(requests={"cpu": "3.8"}), b.declined())],
        [world(b.gpu_pod(requests={"cpu": "3.8"})), world(b.gpu_pod(requests={"cpu": "3.8"}), STOCKOUT, b.declined())],
    ),
    "disk-too-small": (
        "leaves 44 GiB",
        world(waiting(requests={"ephemeral-storage": "45Gi"}), cluster=gke()),
        world(waiting(requests={"ephemeral-storage": "43Gi"}), cluster=gke()),
    ),
    "compute-quota": (
        "candidates",
        *failure("GCE quota exceeded", "QuotaExceeded", "quota.exceeded", "QUOTA_EXCEEDED"),
    ),
    "addresses-exhausted": (
        "expand-ip-range",
        *failure("IP space exhausted", "IpSpaceExhausted", "ip.space.exhausted", "IP_SPACE_EXHAUSTED"),
    ),
    "reservation-unusable": (
        "reservations describe",
        *failure("Invalid Reservation", "InvalidReservation", "reservation.not.found", "RESERVATION_NOT_FOUND"),
    ),
    "stockout": (
        "out of stock",
        *failure("GCE out of resources", "OutOfResources", "out.of.resources", "RESOURCE_POOL_EXHAUSTED"),
    ),
    "scale-up-failed": ("list-errors", *failure("Internal error", "InternalError", "other", "OTHER")),
    "backoff": (
        "not in the evidence",
        world(waiting(), b.declined(BACKOFF)),
        [world(waiting(), STOCKOUT, b.declined(BACKOFF)), world(waiting(), b.declined(BACKOFF, 20), b.declined())],
    ),
    "operation-running": (
        "operations wait operation-1",
        world(waiting(), cluster=gke(), operations=[b.operation()]),
        [
            world(waiting(), cluster=gke(), operations=[other])
            for other in (b.operation(status="DONE"), b.operation(cluster="ml2"), b.operation("AUTO_REPAIR_NODES"))
        ],
    ),
}

CASES = CLASSES | NAP
