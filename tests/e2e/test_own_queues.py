"""The submit check against the real Kueue, on a seeded sample of users' own queues with one job in each."""

from collections import Counter

from sandbox.api import dig
from tests.e2e.edits.kube import Kube
from tests.e2e.rig import MINIMAL
from tests.objects import obj, user_jobset
from tests.queue_oracle import Kueue
from tests.queue_samples import API, GPU, UNDEFINED_FLAVOR, Sample, group, pods_of, queue

# Few jobs fit each resource of a group in some flavor, and all of them in none. This seed has two.
SEED, JOBS = 7, 120
# Kueue's scheduler says these only of a job that it has weighed.
REFUSALS = ("couldn't assign flavors", "doesn't match ClusterQueue selector")


def condition(body, kind):
    return next((each for each in dig(body, "status.conditions", ()) if each["type"] == kind), {})


def by_name(kube, plural):
    return {body["metadata"]["name"]: body for body in kube.items(f"/apis/{API}/{plural}")}


def submit(kube, jobsets):
    """JobSet's controller leaves alone what another manages, so an admitted job costs no Pod and no node."""
    for body in jobsets:
        kube.create(body | {"spec": body["spec"] | {"managedBy": "example.com/nobody"}})


def verdicts(kube, inactive=()):
    """By queue, the flavors of each job that Kueue has decided on; none if it turned the job down."""
    found = {}
    for workload in by_name(kube, "workloads").values():
        name, message = workload["spec"]["queueName"], condition(workload, "QuotaReserved").get("message", "")
        if admission := dig(workload, "status.admission"):
            found[name] = set(admission["podSetAssignments"][0]["flavors"].values())
        elif any(words in message for words in REFUSALS) or (name in inactive and "is inactive" in message):
            found[name] = set()
    return found


def await_cohorts(kube, name):
    """Waits until Kueue knows all Cohorts and namespaces so far.

    A Cohort has no status to say so. But Kueue takes them one at a time and in order, so a job that is admitted on a
    new one's quota, in a new namespace, shows it.
    """
    for body in [
        obj("v1", "Namespace", name),
        obj(API, "ResourceFlavor", name),
        obj(API, "Cohort", name, spec={"resourceGroups": [group(**{name: {GPU: 1}})]}),
        *queue(name, name, group(**{name: {GPU: 0}}), cohortName=name),
    ]:
        kube.create(body)
    submit(kube, [user_jobset(name, name, name)])
    kube.until(lambda: verdicts(kube).get(name), f"the job {name} to be admitted")


def await_queues(kube):
    """Waits until Kueue knows all queues and flavors, and returns the ClusterQueues that will never be active."""
    inactive = set()

    def is_settled(name, body):
        active = condition(body, "Active")
        if active.get("reason") == "Stopped" or UNDEFINED_FLAVOR in active.get("message", ""):
            inactive.add(name)
        return name in inactive or active.get("status") == "True"

    kube.until(lambda: all(is_settled(*pair) for pair in by_name(kube, "clusterqueues").items()), "the ClusterQueues")
    kube.until(lambda: all(condition(each, "Active") for each in by_name(kube, "localqueues").values()), "LocalQueues")
    return inactive


def test_the_submit_check_agrees_with_kueue(rig):
    sample = Sample(SEED, JOBS, MINIMAL["kueue"]["version"])
    rig.stack(kueue=MINIMAL["kueue"] | {"config_path": rig.write("none.yaml", obj("v1", "Namespace", "none"))}).up()
    kube = Kube(rig.box)
    await_cohorts(kube, "first")
    for kind in ("Namespace", "ResourceFlavor", "Cohort", "ClusterQueue", "LocalQueue"):
        for body in (body for body in sample.objects if body["kind"] == kind):
            kube.create(body)
    await_cohorts(kube, "last")
    inactive = await_queues(kube)
    jobsets = {case.job.queue: sample.jobset(case) for case in sample.cases}
    submit(kube, jobsets.values())
    kube.until(lambda: verdicts(kube, inactive).keys() >= jobsets.keys(), "Kueue's verdict on every job")
    real = {name: flavors for name, flavors in verdicts(kube, inactive).items() if name in jobsets}

    assert {case.job.queue: sample.assigned(case) for case in sample.cases} == real
    oracle, nodes, outcomes = Kueue(sample.objects, own_labels_only=False), sample.nodes(), Counter()
    for case in sample.cases:
        name = case.job.queue
        count, pod = pods_of(jobsets[name])
        assert oracle.admitted_to(name, case.namespace, count, pod) == real[name], case
        starts = bool(real[name]) and False not in nodes.chances(pod, [oracle.flavor(each) for each in real[name]])
        assert sample.submitted(case) == (jobsets[name] if starts else None), case
        outcomes["starts" if starts else "admitted, but gets no node" if real[name] else "not admitted"] += 1
    print(dict(outcomes))
    assert min(outcomes["starts"], outcomes["not admitted"]) >= JOBS / 4, outcomes
