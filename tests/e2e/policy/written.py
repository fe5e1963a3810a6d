"""JobSets as people write them, and small edits of them."""

from copy import deepcopy

from gkenap.kube.fields import merged

GKE = "cloud.google.com/"
GPU, TPU = "nvidia.com/gpu", "google.com/tpu"
TYPE, FAMILY, ZONE = "node.kubernetes.io/instance-type", GKE + "machine-family", "topology.kubernetes.io/zone"
ACCELERATOR, POOL, CLASS = GKE + "gke-accelerator", GKE + "gke-nodepool", GKE + "compute-class"
TOPOLOGY, HOSTNAME = GKE + "gke-tpu-topology", "kubernetes.io/hostname"
QUEUE, PRIORITY = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Written:
    """A JobSet with one Job of one small Pod. Each method gives an edited copy."""

    def __init__(self, body=None):
        container = {"name": "main", "image": "busybox", "command": ["sleep", "600"]}
        container["resources"] = {"requests": {"cpu": "100m"}}
        pod = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [container]}
        job = {"parallelism": 1, "completions": 1, "template": {"metadata": {"labels": {"app": "x"}}, "spec": pod}}
        self.body = deepcopy(body) or {
            "apiVersion": "jobset.x-k8s.io/v1alpha2",
            "kind": "JobSet",
            "metadata": {"name": "job", "namespace": "team-vision", "labels": {QUEUE: "default"}},
            "spec": {"replicatedJobs": [{"name": "workers", "replicas": 1, "template": {"spec": job}}]},
        }
        self.group = self.body["spec"]["replicatedJobs"][0]
        self.job = self.group["template"]["spec"]
        self.pod = self.job["template"]["spec"]

    def edited(self, part, **fields):
        """With the fields merged into that part, and lists added to."""
        copy = Written(self.body)
        target = part(copy)
        for key, value in fields.items():
            if isinstance(value, list):
                target[key] = [*target.get(key, []), *value]
            else:
                target[key] = merged(target.get(key, {}), value) if isinstance(value, dict) else value
        return copy

    def with_metadata(self, **fields):
        return self.edited(lambda it: it.body["metadata"], **fields)

    def with_job(self, **fields):
        return self.edited(lambda it: it.job, **fields)

    def with_pod(self, **fields):
        return self.edited(lambda it: it.pod, **fields)

    def with_container(self, **fields):
        return self.edited(lambda it: it.pod["containers"][0], **fields)

    def annotated(self, annotations):
        return self.edited(lambda it: it.job["template"], metadata={"annotations": annotations})

    def queued(self, queue):
        return self.with_metadata(labels={QUEUE: queue})

    def times(self, pods):
        return self.with_job(parallelism=pods, completions=pods)

    def selecting(self, selector):
        return self.with_pod(nodeSelector=selector)

    def on(self, machine):
        return self.selecting({TYPE: machine, FAMILY: machine.partition("-")[0]})

    def requiring(self, key, operator, *values):
        term = {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}
        return self.with_pod(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}})

    def tolerating(self, *taints):
        """Each is a key, or a key and a value with `=` between them."""
        pairs = [taint.partition("=") for taint in taints]
        return self.with_pod(
            tolerations=[
                {"key": key} | ({"value": value} if value else {"operator": "Exists"}) for key, _, value in pairs
            ]
        )

    def requesting(self, amounts):
        devices = {name: count for name, count in amounts.items() if "/" in name}
        return self.with_container(resources={"requests": amounts, **({"limits": devices} if devices else {})})

    def with_gpus(self, accelerator, count):
        return self.selecting({ACCELERATOR: accelerator}).requesting({GPU: count}).tolerating(GPU)

    def with_slice(self, topology):
        selector = {GKE + "gke-tpu-accelerator": "tpu-v5-lite-podslice", TOPOLOGY: topology}
        return self.selecting(selector).requesting({TPU: 4}).tolerating(TPU)

    def with_init(self, **fields):
        return self.with_pod(initContainers=[{"name": "first", "image": "busybox", "command": ["true"], **fields}])

    def with_host_port(self):
        return self.with_container(ports=[{"containerPort": 8000, "hostPort": 8000}])

    def repelling(self, **more):
        term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "x"}}, **more}
        return self.with_pod(affinity={"podAntiAffinity": {REQUIRED: [term]}})

    def spread(self, when="DoNotSchedule"):
        rule = {"maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": when}
        return self.with_pod(topologySpreadConstraints=[rule | {"labelSelector": {"matchLabels": {"app": "x"}}}])
