"""Hand-written JobSets for the stack VARIED: those that it accepts, and those that it refuses, with what it says."""

from tests.e2e.policy.written import (
    ACCELERATOR,
    CLASS,
    EXCLUSIVE,
    FAMILY,
    GKE,
    GPU,
    HOSTNAME,
    POOL,
    PRIORITY,
    QUEUE,
    TOPOLOGY,
    TPU,
    TYPE,
    ZONE,
    Written,
)

CPU = Written()
H100 = CPU.with_gpus("nvidia-h100-80gb", 8)
ONE_H100 = CPU.with_gpus("nvidia-h100-80gb", 1).on("a3-highgpu-8g")
L4 = CPU.with_gpus("nvidia-l4", 1).tolerating("gkenap/flavor=g2-standard-4")
SLICE = CPU.with_slice("4x4").times(4)
LISTED_CPU = CPU.queued("n2-standard-32").requesting({"cpu": "2"})
IN_POOL = CPU.queued("a100s").requesting({GPU: 1}).tolerating(GPU, "gkenap/pool")
ON_ARM = CPU.queued("arm").tolerating("gkenap/pool")
IN_CLASS = CPU.queued("l4").selecting({CLASS: "l4"}).requesting({GPU: 1})
TPU_POOL = CPU.queued("slice").requesting({TPU: 4}).tolerating("gkenap/pool").times(2)
V5P = {GKE + "gke-tpu-accelerator": "tpu-v5p-slice", TOPOLOGY: "2x2x2"}
PREFERRED, REQUIRED = (f"kueue.x-k8s.io/podset-{how}-topology" for how in ("preferred", "required"))
SPOT = {GKE + "gke-spot": "true"}
LIBRARIES = {"name": "host", "hostPath": {"path": "/home/kubernetes/bin/nvidia"}}
MOUNT = {"name": "host", "mountPath": "/host", "readOnly": True}

HONEST = {
    "a small CPU job": CPU.times(8),
    "one with limits alone": CPU.edited(
        lambda it: it.pod["containers"][0]["resources"], requests=None, limits={"cpu": 1}
    ),
    "on Spot, in a zone": CPU.selecting(SPOT | {ZONE: "us-central1-a"}).tolerating(GKE + "gke-spot"),
    "of a family": CPU.selecting({FAMILY: "n2"}),
    "on Arm": CPU.selecting({"kubernetes.io/arch": "arm64"}).tolerating("kubernetes.io/arch"),
    "Pods that fill a named machine": CPU.on("n2-standard-8").times(4).requesting({"cpu": "1", "memory": "4Gi"}),
    "with some scratch space": CPU.requesting({"cpu": "500m", "ephemeral-storage": "1Gi"}),
    "with a bucket": CPU.requesting({"cpu": "1"}).annotated({"gke-gcsfuse/volumes": "true"}),
    "with a larger init container": CPU.with_init(resources={"requests": {"cpu": "2"}}),
    "spread where that is free": CPU.spread("ScheduleAnyway"),
    "with a priority": CPU.with_metadata(labels={PRIORITY: "high"}),
    "GPUs by their name": H100.times(2),
    "GPUs by affinity": CPU.requesting({GPU: 8}).tolerating(GPU).requiring(ACCELERATOR, "In", "nvidia-h100-80gb"),
    "whole machines, held apart": H100.repelling().with_host_port().selecting({GKE + "gke-placement-group": "mine"}),
    "topology for Kueue": IN_POOL.queued("tcpx").annotated({PREFERRED: HOSTNAME}),
    "a pool, with the GPUs' toleration left to GKE": CPU.queued("a100s").requesting({GPU: 1}).tolerating("gkenap/pool"),
    "an Arm pool, with its toleration left to GKE": ON_ARM.selecting({"kubernetes.io/arch": "arm64"}),
    "a TPU pool": TPU_POOL.selecting(V5P),
    "one good zone of two": CPU.requiring(ZONE, "In", "us-central1-b", "us-central1-c"),
    "all zones but one": CPU.requiring(ZONE, "NotIn", "us-central1-a"),
    "the cluster's region": CPU.selecting({"topology.kubernetes.io/region": "us-central1"}),
    "one GPU of eight": ONE_H100.requesting({"cpu": "20", "memory": "200Gi"}),
    "one of two sizes": L4.on("g2-standard-4"),
    "a TPU slice": SLICE.with_metadata(annotations={EXCLUSIVE: POOL}),
    "one TPU host": CPU.with_slice("2x2"),
    "a leader beside workers": H100.edited(lambda it: it.body["spec"], replicatedJobs=[CPU.group | {"name": "leader"}]),
    "part of a listed CPU machine": LISTED_CPU,
    "part of a pool's machine": IN_POOL,
    "a class": IN_CLASS,
    "the GPU libraries": H100.with_pod(volumes=[LIBRARIES]).with_container(volumeMounts=[MOUNT]),
}

APART = "can hold a machine to itself"
REFUSED = {
    "a class on CPU quota": (CPU.selecting({CLASS: "h100"}).tolerating(GPU), "may not select by " + CLASS),
    "a class by affinity": (CPU.requiring(CLASS, "In", "cpus", "h100"), "may not select by " + CLASS),
    "a pool on CPU quota": (CPU.selecting({POOL: "floor"}), "may not select by " + POOL),
    "a pool's taint": (CPU.tolerating("gkenap/pool"), "remove its toleration of gkenap/pool"),
    "a GPU's taint": (CPU.tolerating(GPU), "remove its toleration of " + GPU),
    "every taint": (H100.with_pod(tolerations=[{"operator": "Exists"}]), "name each taint"),
    "a cordon": (IN_POOL.tolerating("node.kubernetes.io/unschedulable"), "remove its toleration"),
    "queued nodes": (H100.tolerating(GKE + "gke-queued"), "remove its toleration"),
    "another's reserved nodes": (H100.tolerating("gkenap/reservation"), "remove its toleration"),
    "the system pool": (CPU.selecting({POOL: "system"}), "may not select the pool `system`"),
    "the system pool's type": (LISTED_CPU.queued("e2-standard-4"), "NotIn [system]"),
    "one node": (CPU.selecting({HOSTNAME: "any"}), "may not select by " + HOSTNAME),
    "a GPU pool with no GPU": (CPU.queued("a100s"), "request 4 nvidia.com/gpu"),
    "a leader on a GPU pool": (
        IN_POOL.edited(lambda it: it.body["spec"], replicatedJobs=[CPU.group | {"name": "leader"}]),
        "a JobSet of its own in the queue default",
    ),
    "a pool from another queue": (
        H100.selecting({POOL: "tcpx"}),
        f"queue tcpx, request 8 {GPU}, select {POOL}=tcpx, tolerate gkenap/pool=tcpx",
    ),
    "a pool with no toleration": (CPU.queued("a100s").requesting({GPU: 4}), "tolerate gkenap/pool=a100s"),
    "another pool's toleration": (
        CPU.queued("floor").requesting({"cpu": "1"}).tolerating("gkenap/pool=a100s"),
        "tolerate gkenap/pool=floor",
    ),
    "an Arm pool with no toleration": (ON_ARM, "tolerate kubernetes.io/arch=arm64"),
    "queued nodes with no toleration": (CPU.queued("a2-ultragpu-4g-queued").requesting({GPU: 4}), "gke-queued=true"),
    "a TPU pool with no selector": (TPU_POOL, TOPOLOGY + "=2x2x2"),
    "another slice than the pool's": (TPU_POOL.selecting(V5P | {TOPOLOGY: "2x2x1"}), TOPOLOGY + "=2x2x2"),
    "a zone that the cluster lacks": (CPU.selecting({ZONE: "us-central1-c"}), "only in us-central1-a, us-central1-b;"),
    "a zone that the pool lacks": (
        IN_POOL.queued("tcpx").selecting({ZONE: "us-central1-b"}),
        "only in us-central1-a;",
    ),
    "none of the zones": (CPU.requiring(ZONE, "NotIn", "us-central1-a", "us-central1-b"), "has nodes only in"),
    "another region": (CPU.selecting({"topology.kubernetes.io/region": "us-east1"}), "only in us-central1;"),
    "topology under NAP": (H100.annotated({PREFERRED: HOSTNAME}), "Remove the annotation " + PREFERRED),
    "a level that the pool lacks": (
        IN_POOL.queued("tcpxo").annotated({REQUIRED: ZONE}),
        f"are {HOSTNAME}",
    ),
    "a GPU's label with no GPU": (CPU.selecting({ACCELERATOR: "nvidia-l4"}), "just one flavor"),
    "any GPU": (CPU.requesting({GPU: 8}).tolerating(GPU), "just one flavor"),
    "a GPU with no toleration": (CPU.requesting({GPU: 8}).selecting(H100.pod["nodeSelector"]), "tolerate " + GPU),
    "either size": (L4, TYPE + "=g2-standard-4"),
    "the other size": (L4.on("g2-standard-48"), TYPE + "=g2-standard-4"),
    "both sizes' taints": (L4.on("g2-standard-4").tolerating("gkenap/flavor"), "toleration of gkenap/flavor"),
    "an unlisted size": (L4.on("g2-standard-96"), "not a machine of g2-standard-4"),
    "an unlisted size by count": (H100.requesting({GPU: 2}), f"also select {TYPE}=a3-highgpu-8g"),
    "a size by CPU": (L4.on("g2-standard-4").requesting({"cpu": "12"}), "at most cpu 2920m"),
    "an uneven part": (ONE_H100.requesting({GPU: 5}), "even part"),
    "one GPU with all the CPUs": (ONE_H100.requesting({"cpu": "110"}), "more than goes with"),
    "the same by an init container": (
        ONE_H100.with_init(resources={"requests": {"cpu": "110"}}),
        "more than goes with",
    ),
    "the same in a class": (IN_CLASS.requesting({"cpu": "30"}), "more than goes with"),
    "GPUs in an init container": (CPU.with_init(resources={"limits": {GPU: 8}}), "no more of it in an init"),
    "Pod-level resources": (CPU.with_pod(resources={"requests": {"cpu": "30"}}), "no Pod-level resources"),
    "a huge machine": (CPU.on("n2-highmem-128").times(4), "m and memory "),
    "half of the CPUs alone": (CPU.on("n2-standard-8").requesting({"cpu": "4"}), "request at least memory "),
    "one by parallelism": (
        CPU.on("n2-standard-8").requesting({"cpu": "1", "memory": "4Gi"}).with_job(parallelism=8),
        "must request half",
    ),
    "a family of huge machines": (CPU.selecting({FAMILY: "m3"}), "not a machine of cpu-only"),
    "all but the small machines": (CPU.requiring(TYPE, "NotIn", "e2-medium"), "name one machine type"),
    "a listed machine": (CPU.on("n2-standard-32").requesting({"cpu": "30", "memory": "99Gi"}), "not a machine of"),
    "scratch space": (CPU.requesting({"ephemeral-storage": "40Gi"}), "no quota counts ephemeral-storage"),
    "a limit of it": (ONE_H100.with_container(resources={"limits": {"ephemeral-storage": "4Ti"}}), "no quota counts"),
    "huge pages": (CPU.with_container(resources={"limits": {"hugepages-2Mi": "1Gi"}}), "no quota counts hugepages"),
    "a bucket's sidecar": (CPU.annotated({"gke-gcsfuse/cpu-limit": "30"}), "no quota counts gke-gcsfuse/cpu-limit"),
    "its usual size": (CPU.annotated({"gke-gcsfuse/volumes": "true"}), "the bucket's sidecar"),
    "any disk of the project": (CPU.with_pod(volumes=[{"name": "d", "gcePersistentDisk": {"pdName": "x"}}]), "attach"),
    "no AppArmor": (CPU.with_container(securityContext={"appArmorProfile": {"type": "Unconfined"}}), "keep AppArmor"),
    "all of /proc": (CPU.with_container(securityContext={"procMount": "Unmasked"}), "the masks on /proc"),
    "a finalizer": (CPU.edited(lambda copy: copy.body["metadata"], finalizers=["example.com/keep"]), "or a finalizer"),
    "disks": (CPU.with_pod(volumes=[{"name": "disk", "ephemeral": {}}]), "use an emptyDir"),
    "crumbs": (CPU.requesting({"cpu": "1m"}), "at least cpu 10m"),
    "crumbs of a large machine": (LISTED_CPU.requesting({"cpu": "10m"}), "at least cpu 313m"),
    "anti-affinity": (CPU.repelling(), APART),
    "a host port": (IN_POOL.with_host_port(), APART),
    "a spread": (ONE_H100.spread(), APART),
    "a placement group": (LISTED_CPU.selecting({GKE + "gke-placement-group": "mine"}), APART),
    "a lease": (IN_CLASS.selecting({GKE + "gke-max-run-duration-seconds": "601"}), APART),
    "a zone": (ONE_H100.selecting({ZONE: "us-central1-b"}), APART),
    "Spot": (ONE_H100.tolerating(GKE + "gke-spot"), APART),
    "a label of one's own": (CPU.selecting({"mine": "1"}).tolerating("mine"), "may not select by mine"),
    "against all teams": (H100.repelling(namespaceSelector={}), "keep to the team's namespace"),
    "a zone to itself": (H100.with_metadata(annotations={EXCLUSIVE: ZONE}), "keeps every other job away"),
    "a pool to itself": (IN_POOL.requesting({GPU: 4}).annotated({EXCLUSIVE: POOL}), "keeps every other job away"),
    "one host of a slice": (SLICE.times(1), "set parallelism and completions to 4"),
    "the same by completions": (SLICE.with_job(completions=1), "set parallelism and completions to 4"),
    "a pool's reservation": (
        H100.on("a3-highgpu-8g").selecting({GKE + "reservation-name": "h100s"}),
        "tolerate gkenap/pool",
    ),
    "a claim": (
        H100.with_pod(resourceClaims=[{"name": "a", "resourceClaimTemplateName": "rdma-8"}]),
        "resource claims",
    ),
    "a runtime class": (CPU.with_pod(runtimeClassName="gvisor"), "remove schedulerName"),
    "a scheduler": (CPU.with_pod(schedulerName="mine"), "remove schedulerName"),
    "a gate": (CPU.with_pod(schedulingGates=[{"name": "mine"}]), "remove schedulerName"),
    "a PriorityClass": (CPU.with_pod(priorityClassName="urgent"), "remove priorityClassName"),
    "another's priority": (CPU.with_metadata(labels={PRIORITY: "urgent"}), "one of: low, normal, high"),
    "a boost": (CPU.with_metadata(annotations={"kueue.x-k8s.io/priority-boost": "9"}), "priority-boost"),
    "a queue for the Jobs": (CPU.edited(lambda it: it.group["template"], metadata={"labels": {QUEUE: "l4"}}), QUEUE),
    "another's request": (H100.annotated({"autoscaling.x-k8s.io/consume-provisioning-request": "x"}), "consume-"),
    "a queue to come": (CPU.queued("later"), "one of the stack's queues"),
    "500 Jobs": (CPU.edited(lambda it: it.group, replicas=500), "1 to 200 Jobs"),
    "a million Pods": (CPU.with_job(completions=10**6), "10000 Pods"),
    "a host's disk": (CPU.annotated({"devices.gke.io/container.main": "- path: /dev/sda"}), "a node's devices"),
    "a host's network": (CPU.annotated({"networking.gke.io/interfaces": "[]"}), "a node's devices"),
    "a capability": (CPU.with_init(securityContext={"capabilities": {"add": ["NET_ADMIN"]}}), "but IPC_LOCK"),
    "a folder on the host": (
        H100.with_pod(volumes=[LIBRARIES]).with_container(volumeMounts=[MOUNT | {"subPath": "new"}]),
        "the only host paths",
    ),
}
