"""The stand-in autoscaler with no API server, scheduler or clock: it looks at the Pods when a test says so."""

import threading
from collections import Counter, defaultdict

from sandbox import gke, queued
from sandbox import labels as names
from sandbox.nap import Nap
from sandbox.pools import cluster_from_inputs

A, B = ZONES = ("us-central1-a", "us-central1-b")
CLUSTER = {"name": "test", "location": "us-central1", "nodeLocations": list(ZONES), "removeDefaultNodePool": True}
PODS, NODES, CLASSES = "/api/v1/pods", "/api/v1/nodes", "/apis/cloud.google.com/v1/computeclasses"
ACCELERATORS = (
    *("nvidia-l4", "nvidia-h100-80gb", "nvidia-b200", "nvidia-gb200", "nvidia-gb300"),
    *("tpu-v5-lite-podslice", "tpu7x"),
)


class Collection(dict):
    def all(self):
        return list(self.values())

    def get(self, key):
        return super().get(key.rpartition("/")[2], {})

    def listen(self, _listener):
        pass


class Store:
    """What the stand-ins need of `Api`. It has one namespace."""

    def __init__(self):
        self.closed = threading.Event()
        self.closed.set()
        self._collections = defaultdict(Collection)

    def watch(self, path):
        return self._collections[path.rpartition("/")[2]]

    def create(self, path, body):
        return self.watch(path).setdefault(body["metadata"]["name"], body)

    def find(self, path):
        collection, _, name = path.removesuffix("/status").rpartition("/")
        return self.watch(collection).get(name)

    def patch(self, path, body):
        found = self.find(path)
        for key, value in body.items() if found else ():
            found[key] = found.get(key, {}) | value
        return found

    def delete(self, path):
        collection, _, name = path.rpartition("/")
        self.watch(collection).pop(name, None)

    def event(self, *_, **__):
        pass


class World:
    def __init__(self, limits=None, pools=(), policies=(), **cluster):
        limits = dict.fromkeys(ACCELERATORS, 10_000) | (limits or {})
        scaling = {"enabled": True, "resourceLimits": [{"resourceType": k, "maximum": v} for k, v in limits.items()]}
        self.api = Store()
        self.nap = Nap(self.api, lambda _: None)
        inputs = CLUSTER | cluster | {"clusterAutoscaling": scaling}
        self.nap.configure(cluster_from_inputs(inputs, list(pools), policies))

    def add(self, path, name, spec, **metadata):
        metadata = {"name": name, "namespace": "default", "uid": name, **metadata}
        return self.api.create(path, {"metadata": metadata, "spec": spec})

    def wait(self, spec, count=1, job="job", reason="Unschedulable", annotations=None):
        """Adds Pods that the scheduler found no node for, and returns NAP's reasons for those that it will not help."""
        for index in range(count):
            pod = self.add(PODS, f"{job}-{index}", spec, labels={"job": job}, annotations=annotations or {})
            pod["spec"] = gke.admitted(pod)
            pod["status"] = {"conditions": [{"reason": reason}]}
        return self.look()

    def look(self):
        self.nap.look()
        return " ".join(set(self.nap.reasons.values()))

    def bind(self, pod, zone):
        """Puts the Pod on an empty node of that zone."""
        busy = {each["spec"].get("nodeName") for each in self.api.watch(PODS).all()}
        free = [labels[names.HOSTNAME] for labels in self.labels() if labels[names.ZONE] == zone]
        self.api.find(f"{PODS}/{pod}")["spec"]["nodeName"] = next(name for name in free if name not in busy)

    def add_class(self, *priorities, name="mine", **spec):
        """Returns the selector of a new ComputeClass."""
        self.add(CLASSES, name, {"priorities": priorities, "nodePoolAutoCreation": {"enabled": True}, **spec})
        return {names.COMPUTE_CLASS: name}

    def class_faults(self, name="mine"):
        self.look()
        return [each["reason"] for each in self.api.find(f"{CLASSES}/{name}")["status"]["conditions"][1:]]

    def request(self, spec, count, labels=None):
        """Makes a ProvisioningRequest, and returns its status."""
        template = {"metadata": {"labels": labels or {}}, "spec": spec}
        self.api.create("/podtemplates", {"metadata": {"name": "pods"}, "template": template})
        pod_sets = [{"count": count, "podTemplateRef": {"name": "pods"}}]
        wanted = {"provisioningClassName": "queued-provisioning.gke.io", "podSets": pod_sets}
        request = self.add(queued.REQUESTS, "request", wanted)
        self.look()
        return request["status"]

    def nodes(self):
        return self.api.watch(NODES).all()

    def labels(self):
        return [node["metadata"]["labels"] for node in self.nodes()]

    def count(self, label=names.ZONE):
        return Counter(labels.get(label) for labels in self.labels())


def pod(selector, tolerate=(), limits=None, **spec):
    """A Pod's spec. `tolerate` names keys."""
    container = {"name": "main", "resources": {"limits": limits or {}}}
    tolerations = [{"key": key, "operator": "Exists"} for key in tolerate]
    return {"nodeSelector": selector, "tolerations": tolerations, "containers": [container], **spec}


def gpus(kind="l4", count=1, selector=None, tolerate=(), **spec):
    return pod({names.GPU_TYPE: f"nvidia-{kind}"} | (selector or {}), tolerate, {names.GPU: count}, **spec)


def tpus(kind, topology, selector=None, tolerate=(), **spec):
    return pod({names.TPU_TYPE: kind, names.TOPOLOGY: topology} | (selector or {}), tolerate, {names.TPU: 4}, **spec)


def towards(key, kind="podAffinity", job="job"):
    """An `affinity` to, or against, the Pods of a job."""
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"job": job}}}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def policy(name, topology, region="us-central1"):
    return {"name": name, "region": region, "workloadPolicy": {"acceleratorTopology": topology}}


def static(machine_type, name="pool", zones=(A,), config=None, **inputs):
    """The inputs of a NodePool, with one node in each zone."""
    config = {"machineType": machine_type} | (config or {})
    return {"name": name, "nodeLocations": list(zones), "nodeCount": 1, "nodeConfig": config, **inputs}
