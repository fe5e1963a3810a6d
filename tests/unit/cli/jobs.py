"""A job, placed on a stack."""

from gkenap.jobs.jobset import build_jobset
from gkenap.jobs.preflight import preflight
from gkenap.jobs.quota_use import QuotaUse
from gkenap.jobs.spec import Job
from tests.unit.cli.jobsets import pod

A, B = "us-central1-a", "us-central1-b"


def placed(planned, read_use=None, name="job", team="", image="image", **flags):
    profile = planned.profile
    job = Job(name=name, image=image, command="true", **flags)
    own = profile.teams[team or min(profile.teams)]
    return preflight(job, profile, own, read_use and (lambda: QuotaUse(profile, own, job, read_use())))


def pod_of(planned, **flags):
    return pod(build_jobset(placed(planned, **flags), planned.profile, "image"))
