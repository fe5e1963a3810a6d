"""Queued provisioning: a ProvisioningRequest gets all of its nodes at once, or none."""

import time
from dataclasses import replace

from sandbox import labels as gke
from sandbox.api import Api, Json, condition, dig
from sandbox.fit import taint
from sandbox.gke import with_defaults
from sandbox.placement import compact_problem
from sandbox.pools import Pool
from sandbox.scale_up import CAUSES, ScaleUp, nodes_for

REQUESTS = "/apis/autoscaling.x-k8s.io/v1/provisioningrequests"
CONSUMER = "autoscaling.x-k8s.io/consume-provisioning-request"
_BOOKING_SECONDS = 15  # how long new nodes wait for their Pods; GKE allows ten minutes


def is_open(request: Json) -> bool:
    settled = any(
        c["type"] in ("Provisioned", "Failed") and c["status"] == "True" for c in dig(request, "status.conditions", ())
    )
    return not settled and request["spec"]["provisioningClassName"] == "queued-provisioning.gke.io"


def serve(api: Api, request: Json, scale_up: ScaleUp) -> None:
    namespace, name = request["metadata"]["namespace"], request["metadata"]["name"]
    path = f"/apis/autoscaling.x-k8s.io/v1/namespaces/{namespace}/provisioningrequests/{name}"
    # The cache may not yet show our own answer, and a second one would double the nodes.
    if not (request := api.find(path)) or not is_open(request):
        return
    verdict = _verdict(api, request, scale_up)
    if not any(
        (c["type"], c["status"], c["reason"]) == (verdict["type"], verdict["status"], verdict["reason"])
        for c in dig(request, "status.conditions", ())
    ):
        accepted = condition("Accepted", True, "SuccessfullyQueued", "Provisioning Request was successfully queued.")
        details = {"ResizeRequestName": _booking(request)}
        api.patch(
            f"{path}/status", {"status": {"conditions": [accepted, verdict], "provisioningClassDetails": details}}
        )


def _booking(request: Json) -> str:
    return f"gke-{request['metadata']['uid']}"


def _problem(pool: Pool) -> str:
    if pool.machine.is_tpu:
        return "" if pool.hosts > 1 else "queued provisioning does not support single-host TPU slices"
    return compact_problem(pool)


def _verdict(api: Api, request: Json, scale_up: ScaleUp) -> Json:
    def failed(message: str, reason: str = "InvalidArgument") -> Json:
        return condition("Failed", True, reason, message)

    namespace, (pod_set, *others) = request["metadata"]["namespace"], request["spec"]["podSets"]
    if others:
        return failed("Queued provisioning takes exactly one pod set.")
    template = api.find(f"/api/v1/namespaces/{namespace}/podtemplates/{pod_set['podTemplateRef']['name']}")
    if not template:
        return failed("The pod template was not found.")
    spec = with_defaults(template["template"]["spec"])
    selector = spec["nodeSelector"]
    if {gke.COMPUTE_CLASS, gke.SPOT, gke.RESERVATION + "name"} & set(selector):
        return failed("Queued provisioning takes no compute class, Spot or reservation.")
    pools, refusal = scale_up.options(spec | {"nodeSelector": selector | {gke.FLEX_START: "true"}})
    queued = {gke.QUEUED: "true"}
    pools = [
        replace(pool, labels=pool.labels | queued, taints=(*pool.taints, taint(gke.QUEUED, "true"))).provisioned()
        if pool.auto
        else pool
        for pool in pools
        if pool.auto or gke.QUEUED in pool.labels
    ]
    problems = [_problem(pool) for pool in pools]
    if pools and all(problems):
        return failed(problems[0])
    pools = [pool for pool, problem in zip(pools, problems, strict=True) if not problem]
    # Only the template's own labels: those that a controller will add to the Pods cannot satisfy an affinity here.
    pod = {"metadata": dig(template, "template.metadata", {}) | {"namespace": namespace}, "spec": spec}
    needs = scale_up.fleet.needs(pod)
    outcome = scale_up.search(pod, needs, pools, refusal, pod_set["count"])
    if outcome.place:
        pool, zone = outcome.place
        count = nodes_for(pod_set["count"], needs, scale_up.fleet.empty_room(pool, zone), pool)
        if count > 1000:
            return failed("A request may have at most 1000 nodes.", "LimitExceeded")
        booked = replace(pool, labels=pool.labels | {"autoscaling.gke.io/provisioning-request": _booking(request)})
        for node in scale_up.grow(booked, zone, count):
            node.needed_at = time.monotonic() + _BOOKING_SECONDS
        return condition("Provisioned", True, "Provisioned", "Provisioning Request was successfully provisioned.")
    if outcome.failures:
        cause = outcome.failures[0][2]
        # Waiting for stock is what the queue is for.
        if cause == CAUSES["stockout"]:
            return condition("Provisioned", False, cause.request_reason, "Waiting for resources.")
        return failed(cause.event, cause.request_reason)
    if "exceeded quota" in outcome.refusal:
        return condition("Provisioned", False, "LimitExceeded", outcome.refusal)
    return failed(outcome.refusal)
