"""A job's ComputeDomain, for which NVIDIA's DRA driver makes the template of its Pods' NVLink claims."""

from collections.abc import Iterator

from gkenap.kube import labels
from gkenap.kube.fields import Json, mappings_at, text
from gkenap.kube.jobsets import JobSet
from gkenap.kube.objects import new_object

COMPUTE_DOMAIN_API = "resource.nvidia.com/v1beta1"


def name_for(job: str) -> str:
    """The name of that job's ComputeDomain, and of its template."""
    return f"{labels.NVLINK_CLAIM}-{job}"


def compute_domain(manifest: Json) -> Json | None:
    """The ComputeDomain that a JobSet's Pods claim, if any."""
    jobset = JobSet(manifest)
    if not (name := next((text(claim, "resourceClaimTemplateName") for claim in _claims(manifest)), "")):
        return None
    spec = {"numNodes": jobset.expected_pods, "channel": {"resourceClaimTemplate": {"name": name}}}
    marks = {labels.JOB: jobset.name}
    return new_object(COMPUTE_DOMAIN_API, "ComputeDomain", name, jobset.namespace, labels=marks, spec=spec)


def with_its_domain(manifest: Json) -> list[Json]:
    """The objects that run a job, in the order in which to create them."""
    return [*filter(None, [compute_domain(manifest)]), manifest]


def rename_domain(manifest: Json, suffix: str) -> None:
    """Has the JobSet claim a domain of its own. That of an earlier job of its name can take long to go."""
    for claim in _claims(manifest):
        claim["resourceClaimTemplateName"] += f"-{suffix}"


def _claims(manifest: Json) -> Iterator[Json]:
    for job in mappings_at(manifest, "spec", "replicatedJobs"):
        claims = mappings_at(job, "template", "spec", "template", "spec", "resourceClaims")
        yield from (claim for claim in claims if claim.get("name") == labels.NVLINK_CLAIM)
