"""Bounds on what members store in their namespace.

A ResourceQuota only counts, and a policy refuses members by its counts. A quota that refused by itself would also stop
a job's restart, `up`, and others' workloads.
"""

from typing import NamedTuple

from gkenap.install.policy.cel import literal, message
from gkenap.kube.fields import Json
from gkenap.kube.objects import new_object

COUNTER = "gkenap-stored"
_NO_LIMIT = "1G"


class Bound(NamedTuple):
    """How much of one kind a namespace may have before members can create no more."""

    counted: str
    most: int
    what: str
    fix: str


# Only built-in kinds are counted. For minutes after its CRD is made, a quota refuses every object of a custom kind.
BOUNDS = {
    "secrets": Bound("count/secrets", 500, "Secrets", "delete some"),
    "configmaps": Bound("count/configmaps", 2000, "ConfigMaps", "delete some"),
    "jobsets": Bound(
        "count/jobs.batch",
        20_000,
        "Jobs, of waiting, running and finished JobSets",
        "remove some with `gkenap job cancel`, which keeps their records, and give new ones a shorter --expire-after",
    ),
    # NVIDIA's driver makes one template for each.
    "computedomains": Bound(
        "count/resourceclaimtemplates.resource.k8s.io",
        10_000,
        "claim templates, one for each ComputeDomain",
        "remove finished jobs with `gkenap job cancel`",
    ),
}


def counter(namespace: str) -> Json:
    """The ResourceQuota whose status has the namespace's counts."""
    hard = {bound.counted: _NO_LIMIT for bound in BOUNDS.values()}
    return new_object("v1", "ResourceQuota", COUNTER, namespace, spec={"hard": hard})


def add_bounds(policy: Json) -> None:
    """Adds a rule for each bound to the policy that reads the counter."""
    policy["spec"]["validations"] = [
        {
            "expression": f"request.resource.resource != '{resource}' || "
            f"quantity(string(params.?status.?used[?{literal(bound.counted)}].orValue('0')))"
            f".isLessThan(quantity('{bound.most}'))",
            "messageExpression": message(
                f"${{request.namespace}} has reached its bound of {bound.most} {bound.what}: {bound.fix}"
            ),
        }
        for resource, bound in BOUNDS.items()
    ]
