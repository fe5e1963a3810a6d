"""Small pieces of evidence, in the shapes that Kubernetes and Google write."""

from datetime import UTC, datetime, timedelta

import yaml

from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.judge import check_cluster, diagnose
from gkenap.diagnosis.saved import find_subject
from gkenap.kube import labels
from gkenap.kube.views import view_of
from gkenap.profile import ClusterInfo, Profile, Queue, StoredFlavor, Team

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
GPU = "nvidia.com/gpu"
L4 = {labels.ACCELERATOR: "nvidia-l4", labels.INSTANCE_TYPE: "g2-standard-4"}
IN_CLASS = {labels.COMPUTE_CLASS: "cheap"}
TOLERATES_GPU = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}
NO_NEIGHBOUR = "1 node(s) didn't match pod affinity rules"
PROFILE = Profile(
    cluster=ClusterInfo("ml", "us-central1", "acme"),
    limits={"cpu": 100, "memory": 400, "nvidia-l4": 4},
    machines={},
    flavors={"l4": StoredFlavor("l4", "machine", "default", ["g2-standard-4"], 4, {GPU: 4})},
    teams={"vision": Team("vision", "ns", [Queue("default", "vision", {})], members=["group:vision@example.com"])},
    priorities={},
    queueing="generated",
    addons={"kueue": "v0.17.0"},
)


def ago(minutes):
    return f"{NOW - timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def cond(kind, status=True, reason="", message="", age=5):
    return {"type": kind, "status": str(status), "reason": reason, "message": message, "lastTransitionTime": ago(age)}


def thing(kind, name, namespace="", *conditions, age=60, meta=None, status=None, **spec):
    metadata = {"name": name, "uid": f"uid-{name}", "creationTimestamp": ago(age)} | (meta or {})
    metadata |= {"namespace": namespace} if namespace else {}
    return {
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
        "status": {"conditions": list(conditions), **(status or {})},
    }


def jobset(*conditions, pods=1, groups=1, queue="default", age=65, template=None, **spec):
    job = {"parallelism": pods, **({"template": {"spec": template["spec"]}} if template else {})}
    group = {"name": "workers", "replicas": 1, "template": {"spec": job}}
    meta = {"labels": {labels.QUEUE: queue} if queue else {}}
    return thing("JobSet", "train", "ns", *conditions, age=age, meta=meta, replicatedJobs=[group] * groups, **spec)


def workload(*conditions, job="train", status=None, **spec):
    meta = {"labels": {labels.JOB_UID: f"uid-{job}"}, "ownerReferences": [{"kind": "JobSet", "name": job}]}
    return thing("Workload", f"wl-{job}", "ns", *conditions, meta=meta, status=status, queueName="default", **spec)


def queued(message, *conditions, pods=1, template=None, **more):
    """A suspended job, and what Kueue says of it."""
    job = jobset(suspend=True, pods=pods, template=template)
    return [job, workload(cond("QuotaReserved", False, "Pending", message), *conditions, **more)]


def checked(state, message="no stock", *conditions):
    """A job that has its quota, and what its admission check says."""
    checks = {"admissionChecks": [{"name": "queued-provisioning", "state": state, "message": message}]}
    return [jobset(suspend=True), workload(cond("QuotaReserved"), *conditions, status=checks)]


def provisioning_request(*conditions, name="request-1", age=5):
    owner = {"ownerReferences": [{"kind": "Workload", "name": "wl-train"}]}
    return thing("ProvisioningRequest", name, "ns", *conditions, age=age, meta=owner)


def holder(job, flavor="l4", *conditions):
    admission = {"clusterQueue": "vision", "podSetAssignments": [{"flavors": {GPU: flavor}}]}
    return workload(cond("QuotaReserved"), *conditions, job=job, status={"admission": admission})


def pod(*conditions, rank=0, phase="Pending", requests=None, state=None, status=None, annotations=None, age=60, **spec):
    meta = {
        "labels": {labels.JOBSET: "train"},
        "annotations": {labels.COMPLETION_INDEX: str(rank), **(annotations or {})},
        "ownerReferences": [{"kind": "Job", "name": "train-workers-0"}],
    }
    statuses = {"containerStatuses": [{"name": "main", "image": "app:1", "state": state}]} if state else {}
    containers = [{"name": "main", "resources": {"requests": requests or {"cpu": "1"}}}]
    status = {"phase": phase, **statuses, **(status or {})}
    return thing(
        "Pod", f"train-{rank}", "ns", *conditions, age=age, meta=meta, status=status, containers=containers, **spec
    )


def waiting(selector=None, requests=None, scheduler="0/1 nodes are available.", **more):
    unschedulable = cond("PodScheduled", False, "Unschedulable", scheduler)
    return pod(unschedulable, requests=requests, nodeSelector=selector or {}, **more)


def gpu_pod(selector=L4, requests=None, **more):
    return waiting(selector, {GPU: "1", "cpu": "1"} | (requests or {}), **{"tolerations": [TOLERATES_GPU]} | more)


def beside(marks, key=labels.ZONE):
    term = {"labelSelector": {"matchLabels": marks}, "topologyKey": key}
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def placed(*conditions, phase="Running", **more):
    return pod(*conditions, phase=phase, nodeName="node-0", **more)


def held(reason, message=""):
    return placed(phase="Pending", state={"waiting": {"reason": reason, "message": message}})


def launcher_held(message, *conditions):
    status = {
        "name": "launcher",
        "image": "busybox",
        "state": {"waiting": {"reason": "ErrImagePull", "message": message}},
    }
    return placed(*conditions, phase="Pending", status={"initContainerStatuses": [status]})


def failed_mount(why, age=1, volume="data"):
    return event("FailedMount", f'MountVolume.SetUp failed for volume "{volume}" : {why}', age)


def exited(code, reason="Error", *conditions, rank=0, age=5, output=""):
    end = {"exitCode": code, "reason": reason, "finishedAt": ago(age), "message": output}
    return placed(*conditions, phase="Failed" if code else "Succeeded", rank=rank, state={"terminated": end})


def event(reason, message, age=1, kind="Pod", name="train-0"):
    about = {"kind": kind, "namespace": "ns", "name": name, "uid": f"uid-{name}"}
    metadata = {"name": f"{name}.{reason}.{age}", "namespace": "ns"}
    fields = {"reason": reason, "message": message, "lastTimestamp": ago(age), "involvedObject": about}
    return {"kind": "Event", "metadata": metadata, **fields}


def declined(reasons="", age=1):
    return event("NotTriggerScaleUp", f"pod didn't trigger scale-up: {reasons}", age)


def triggered(age=1):
    return event("TriggeredScaleUp", "pod triggered scale-up: [{gke-ml-nap-1-grp 0->1 (max: 1000)}]", age)


def failed_scale_up(cause, age=2, name="train-0"):
    said = f"Node scale up in zones us-central1-c associated with this pod failed: {cause}."
    return event("FailedScaleUp", f"{said} Pod is at risk of not being scheduled.", age, name=name)


def refused(message, age=1, name="train-workers-0"):
    return event("FailedCreate", f"Error creating: {message}", age, "Job", name)


def node(machine="e2-standard-4", name="node-0", more_labels=None, priority=None, age=60, gpus=0, memory="15Gi"):
    meta = {
        "labels": {labels.INSTANCE_TYPE: machine, labels.NODE_POOL: "nap-1", **(more_labels or {})},
        "annotations": {} if priority is None else {"ccc_priority_index": priority},
    }
    amounts = {"cpu": "4", "memory": memory, **({GPU: str(gpus)} if gpus else {})}
    return thing("Node", name, age=age, meta=meta, status={"capacity": amounts, "allocatable": amounts})


def silent(body, status="Unknown", age=20):
    """The same node, no longer ready."""
    return body | {"status": body["status"] | {"conditions": [cond("Ready", status, "NodeStatusUnknown", age=age)]}}


def compute_class(*priorities, conditions=(), suspended=None, **spec):
    statuses = [
        {"identifier": str(index), "conditions": [cond("ProvisioningSuspended", True, reason)]}
        for index, reason in (suspended or {}).items()
    ]
    spec = {
        "priorities": list(priorities or [{"machineFamily": "n2"}]),
        "nodePoolAutoCreation": {"enabled": True},
    } | spec
    return thing("ComputeClass", "cheap", "", *conditions, status={"priorityStatuses": statuses}, **spec)


def controller(addon, available):
    name = f"{addon}-controller-manager"
    return thing("Deployment", name, f"{addon}-system", status={"availableReplicas": available}, replicas=1)


def autoscaler_status(**status):
    return thing("ConfigMap", "cluster-autoscaler-status", "kube-system") | {"data": {"status": yaml.dump(status)}}


def in_backoff(group, code):
    return autoscaler_status(
        nodeGroups=[{"name": group, "scaleUp": {"status": "Backoff", "backoffInfo": {"errorCode": code}}}]
    )


def gke(limits=PROFILE.limits, version="1.35.3-gke.1389000", pools=()):
    """With no limits, NAP is off."""
    listed = [{"resourceType": name, "maximum": str(most)} for name, most in limits.items()]
    autoscaling = {"enableNodeAutoprovisioning": True, "resourceLimits": listed} if limits else {}
    where = {"name": "ml", "location": "us-central1"}
    return {**where, "currentMasterVersion": version, "autoscaling": autoscaling, "nodePools": list(pools)}


def operation(kind="UPGRADE_MASTER", status="RUNNING", cluster="ml"):
    link = f"https://container.googleapis.com/v1/projects/1/locations/us-central1/clusters/{cluster}"
    return {"name": "operation-1", "operationType": kind, "status": status, "targetLink": link}


def _seconds(age):
    return str(int(NOW.timestamp()) - 60 * age)


def _sample(controller):
    return {"name": "another-of-its-pods", "namespace": "ns", "controller": {"kind": "Job", "name": controller}}


def logged_refusal(message_id, *parameters, controller="train-workers-0", age=1):
    reasons = [{"messageId": message_id, "parameters": list(parameters)}]
    group = {"podGroup": {"samplePod": _sample(controller)}, "napFailureReasons": reasons}
    status = {"measureTime": _seconds(age), "noScaleUp": {"unhandledPodGroups": [group]}}
    return [{"timestamp": ago(age), "jsonPayload": {"noDecisionStatus": status}}]


def logged_failure(message_id, controller="train-workers-0"):
    decision = {"decideTime": _seconds(3), "eventId": "e1", "scaleUp": {"triggeringPods": [_sample(controller)]}}
    result = {"measureTime": _seconds(2), "results": [{"eventId": "e1", "errorMsg": {"messageId": message_id}}]}
    return [{"jsonPayload": {"resultInfo": result}}, {"jsonPayload": {"decision": decision}}]


def world(*objects, searched=(), **fields):
    """Every kind that is given counts as searched."""
    flat = [one for each in objects for one in (each if isinstance(each, list) else [each])]
    return Evidence(NOW, [view_of(body) for body in flat], {*searched, *(body["kind"] for body in flat)}, **fields)


def judged(evidence):
    return diagnose(evidence, find_subject(evidence, None, None, None))


def job_findings(evidence):
    diagnosis = judged(evidence)
    return {finding.cause: finding for finding in (diagnosis.verdict, *diagnosis.notes)}


def cluster_findings(evidence):
    return {finding.cause: finding for finding in check_cluster(evidence).findings}


def words(finding):
    return "\n".join([finding.summary, *finding.evidence, finding.fix, finding.short])
