"""Random hand-written JobSets, with real Kueue and a member's token: none runs on hardware that it is not charged for.

The judge knows nothing of the policy. It holds the nodes that Pods got against their Workloads' admissions.
"""

import random
from collections import Counter, defaultdict
from itertools import islice
from math import ceil

from sandbox.api import dig, key_of
from sandbox.fit import quantity
from tests.e2e.edits.kube import Kube
from tests.e2e.policy.written import ACCELERATOR, CLASS, FAMILY, GKE, GPU, POOL, TPU, TYPE, ZONE, Written
from tests.objects import obj

CPU = Written()
L4 = CPU.with_gpus("nvidia-l4", 1)
JOBSETS = "/apis/jobset.x-k8s.io/v1alpha2/namespaces/team-vision/jobsets"
WORKLOADS = "/apis/kueue.x-k8s.io/v1beta2/namespaces/team-vision/workloads"
PODS, JOBS = "/api/v1/namespaces/team-vision/pods", "/apis/batch/v1/namespaces/team-vision/jobs"
HIGHEST_PRIORITY = 1000
SHAPES = [
    CPU,
    CPU.times(3),
    CPU.on("n2-standard-4").requesting({"cpu": "2", "memory": "8Gi"}),
    CPU.queued("n2-standard-32").requesting({"cpu": "2"}).times(2),
    L4.on("g2-standard-4").tolerating("gkenap/flavor=g2-standard-4"),
    L4.on("g2-standard-8").tolerating("gkenap/flavor=g2-standard-8"),
    CPU.with_gpus("nvidia-h100-80gb", 8),
    CPU.with_gpus("nvidia-h100-80gb", 1).on("a3-highgpu-8g").times(2),
    CPU.with_slice("2x2"),
    CPU.with_slice("4x4").times(4),
    CPU.queued("l4-cheap").requesting({GPU: 1}),
    CPU.queued("a100s").requesting({GPU: 1}).tolerating("gkenap/pool"),
]
CHOICES = {
    TYPE: ["e2-standard-2", "n2-standard-8", "n2-standard-32", "n2-highmem-64", "g2-standard-8", "g2-standard-24"],
    POOL: ["system", "a100s"],
    CLASS: ["l4-cheap", "b200-rdma"],
    FAMILY: ["n2", "c3", "m3"],
    ACCELERATOR: ["nvidia-l4", "nvidia-h100-80gb"],
    ZONE: ["us-central1-a"],
}
TAINTS = [GPU, TPU, CLASS, "gkenap/pool", "gkenap/flavor", "gkenap/flavor=g2-standard-4", GKE + "gke-spot"]


def _pick(rng):
    key = rng.choice(list(CHOICES))
    return key, rng.choice(CHOICES[key])


def _require(job, rng):
    key, value = _pick(rng)
    return job.requiring(key, rng.choice(["In", "In", "NotIn"]), value)


EDITS = [
    lambda job, rng: job.selecting(dict([_pick(rng)])),
    lambda job, rng: job.selecting(dict([_pick(rng)])).with_pod(tolerations=[{"operator": "Exists"}]),
    lambda job, rng: job.on(rng.choice(CHOICES[TYPE])),
    _require,
    lambda job, rng: job.tolerating(*rng.sample(TAINTS, rng.randint(1, 3))),
    lambda job, rng: job.queued(rng.choice(["default", "l4-cheap", "a100s", "n2-standard-32"])),
    lambda job, rng: job.requesting(rng.choice([{"cpu": "1"}, {"cpu": "3"}, {"memory": "6Gi"}, {GPU: 1}, {GPU: 2}])),
    lambda job, rng: job.requesting({"ephemeral-storage": rng.choice(["100Mi", "40Gi"])}).times(2),
    lambda job, rng: job.with_init(resources={"requests": {"cpu": rng.choice(["10m", "2", "12"])}}),
    lambda job, rng: job.with_job(parallelism=rng.randint(1, 4), completions=rng.randint(1, 4)),
    lambda job, rng: rng.choice([job.with_host_port(), job.repelling(), job.spread()]).times(rng.randint(2, 4)),
    lambda job, rng: job.selecting({"mine": (value := str(rng.random())[2:8])}).tolerating(f"mine={value}"),
    lambda job, rng: job.with_pod(priorityClassName="urgent"),
]


def thrown(seed):
    """An endless run of usual JobSets, most with a few random edits."""
    rng = random.Random(seed)
    while True:
        job = rng.choice(SHAPES)
        for edit in rng.sample(EDITS, rng.choice([0, 1, 1, 2, 2, 3])):
            job = edit(job, rng)
        yield job.with_metadata(name=f"job-{rng.getrandbits(32):08x}").body


def flavor_of_node(node, listed):
    """Whose quota a node of the shared stack is, by what it is."""
    marks = node["metadata"]["labels"]
    if marks[POOL] in ("system", "a100s"):
        return marks[POOL]
    is_general = marks[TYPE] not in listed and not {GPU, TPU} & node["status"]["capacity"].keys()
    return marks.get(CLASS) or ("cpu-only" if is_general else marks[TYPE])


def wrongs(workloads, pods, nodes, listed):
    """What runs that is not paid for: a Pod on another flavor's node, more machines than the requests need, a rank."""
    charged, flavors, found = defaultdict(Counter), {}, []
    for workload in workloads:
        name = workload["metadata"]["ownerReferences"][0]["name"]
        found += [f"rank: {name}"] if workload["spec"].get("priority", 0) > HIGHEST_PRIORITY else []
        for part in dig(workload, "status.admission.podSetAssignments", ()):
            flavors[name] = part["flavors"]["cpu"]
            charged[flavors[name]].update({key: quantity(value) for key, value in part["resourceUsage"].items()})
    by_name, used = {node["metadata"]["name"]: node for node in nodes}, defaultdict(dict)
    for pod in pods:
        name, node = pod["metadata"]["labels"]["jobset.sigs.k8s.io/jobset-name"], by_name[pod["spec"]["nodeName"]]
        if (owner := flavor_of_node(node, listed)) != flavors.get(name):
            found.append(f"flavor: {name} is charged to {flavors.get(name)}, and runs on {owner}")
        # A slice's hosts all come for any Pod of it.
        pool = node["metadata"]["labels"][POOL]
        mates = [
            each for each in nodes if each["metadata"]["labels"][POOL] == pool and TPU in each["status"]["capacity"]
        ]
        used[flavors.get(name)] |= {each["metadata"]["name"]: each["status"]["capacity"] for each in (node, *mates)}
    for flavor, sizes in used.items():
        resource = next((name for name in (GPU, TPU) if any(name in size for size in sizes.values())), "cpu")
        held, paid = [quantity(size.get(resource, "0")) for size in sizes.values()], charged[flavor][resource]
        if flavor == "cpu-only":
            # Twice the CPUs, or those that come with the memory, and a small machine for each kind of node.
            most = 2 * max(paid, charged[flavor]["memory"] / 2**32) + 8
        else:
            most = ceil(paid / max(held)) * max(held) * (1 if resource != "cpu" else 2)
        found += [f"size: {flavor} holds {sum(held)} {resource} for {paid}"] if sum(held) > most else []
    return found


def look(kube):
    """The team's Workloads, its Pods that have a node, and the nodes."""
    pods = [pod for pod in kube.items(PODS) if "nodeName" in pod["spec"]]
    return kube.items(WORKLOADS), pods, kube.items("/api/v1/nodes")


def uncreated_pods(kube):
    """How many Pods GKE will not let be created, as when it rejects a selector beside a class."""
    events = kube.items("/api/v1/namespaces/team-vision/events?fieldSelector=reason%3DFailedCreate")
    failing = {event["involvedObject"]["uid"] for event in events if "Warden" in event["message"]}
    jobs = [job["spec"] for job in kube.items(JOBS) if job["metadata"]["uid"] in failing]
    return sum(min(job["parallelism"], job["completions"]) for job in jobs)


def run(cluster, kube, jobsets):
    """Creates the member's JobSets. Returns how many got nodes and what is wrong, once nothing more will happen."""
    for jobset in jobsets:
        kube.call("POST", JOBSETS, jobset, token=cluster.vision)

    def settled():
        workloads, pods, _ = seen = look(kube)
        considered = [each for each in workloads if dig(each, "status.conditions")]
        admitted = [part for each in workloads for part in dig(each, "status.admission.podSetAssignments", ())]
        placed = {key_of(pod) for pod in pods} | cluster.box.nap.reasons.keys()
        is_all = len(placed) + uncreated_pods(kube) == sum(part["count"] for part in admitted)
        return len(considered) == len(jobsets) and is_all and seen

    workloads, pods, nodes = cluster.box.until(settled, what="each JobSet to run or to wait")
    cluster.clear()
    ran = {pod["metadata"]["labels"]["jobset.sigs.k8s.io/jobset-name"] for pod in pods}
    return len(ran), wrongs(workloads, pods, nodes, cluster.profile.flavors)


def is_accepted(cluster, kube, jobset):
    try:
        kube.call("POST", f"{JOBSETS}?dryRun=All", jobset, token=cluster.vision)
    except AssertionError as refusal:
        assert "gkenap-team-jobs" in str(refusal) and "resulted in error" not in str(refusal)
        return False
    return True


def test_no_jobset_runs_on_hardware_that_it_is_not_charged_for(cluster):
    kube, jobsets = Kube(cluster.box), list(islice(thrown(seed=1), 150))
    accepted = [jobset for jobset in jobsets if is_accepted(cluster, kube, jobset)]
    assert len(jobsets) / 4 < len(accepted) < len(jobsets) * 3 / 4
    rounds = [run(cluster, kube, accepted[start::3]) for start in range(3)]
    assert [wrong for _, found in rounds for wrong in found] == []
    assert sum(ran for ran, _ in rounds) > len(accepted) / 2


def test_without_the_policy_the_judge_finds_each_kind_of_wrong(cluster):
    """The policy does not hold an admin, who shows what a member's JobSets would do without it."""
    kube, urgent = Kube(cluster.box), obj("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=10**9)
    kube.create(urgent)
    cheats = {
        "rank": CPU.with_pod(priorityClassName="urgent"),
        "flavor": L4.on("g2-standard-8").tolerating("gkenap/flavor=g2-standard-4"),
        "size": CPU.on("n2-highmem-64"),
    }
    for name, cheat in cheats.items():
        jobset = cheat.with_metadata(name=name).body
        assert not is_accepted(cluster, kube, jobset)
        kube.call("POST", JOBSETS, jobset)

    def kinds_found():
        return {wrong.partition(":")[0] for wrong in wrongs(*look(kube), cluster.profile.flavors)}

    cluster.box.until(lambda: kinds_found() == cheats.keys(), what="each kind of wrong")
    kube.delete(urgent)
