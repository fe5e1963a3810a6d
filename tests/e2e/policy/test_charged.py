"""Random hand-written JobSets, with real Kueue and a member's token: none runs on hardware that it is not charged for.

The judge knows nothing of the policy. It holds the nodes that Pods got against their Workloads' admissions.
"""

import random
from collections import Counter, defaultdict
from math import ceil

from sandbox.api import dig
from sandbox.fit import quantity
from tests.e2e.edits.kube import Kube
from tests.e2e.policy.written import ACCELERATOR, CLASS, FAMILY, GKE, GPU, POOL, TPU, TYPE, ZONE, Written

CPU = Written()
L4 = CPU.with_gpus("nvidia-l4", 1)
JOBSETS = "/apis/jobset.x-k8s.io/v1alpha2/namespaces/team-vision/jobsets"
WORKLOADS = "/apis/kueue.x-k8s.io/v1beta2/namespaces/team-vision/workloads"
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


def run(cluster, kube, jobsets, token):
    """Creates the JobSets, and returns how many got nodes and what is wrong, once nothing more will happen."""
    for jobset in jobsets:
        kube.call("POST", JOBSETS, jobset, token=token)
    seen = {}

    def refused_pods():
        """Those that the API server will not create, as when GKE rejects a selector beside a class."""
        events = kube.items("/api/v1/namespaces/team-vision/events?fieldSelector=reason%3DFailedCreate")
        failing = {event["involvedObject"]["uid"] for event in events if "Warden" in event["message"]}
        jobs = kube.items("/apis/batch/v1/namespaces/team-vision/jobs")
        return sum(
            min(job["spec"]["parallelism"], job["spec"]["completions"])
            for job in jobs
            if job["metadata"]["uid"] in failing
        )

    def is_settled():
        workloads, pods = kube.items(WORKLOADS), kube.items("/api/v1/namespaces/team-vision/pods")
        considered = [each for each in workloads if dig(each, "status.conditions")]
        admitted = [part for each in workloads for part in dig(each, "status.admission.podSetAssignments", ())]
        bound = [pod for pod in pods if "nodeName" in pod["spec"]]
        hopeless = [pod for pod in pods if f"team-vision/{pod['metadata']['name']}" in cluster.box.nap.reasons]
        seen.update(workloads=workloads, pods=bound, nodes=kube.items("/api/v1/nodes"))
        count = len(bound) + len(hopeless)
        return len(considered) == len(jobsets) and count + refused_pods() == sum(part["count"] for part in admitted)

    kube.until(is_settled, "each JobSet to run or to wait", 40)
    found = wrongs(**seen, listed=cluster.profile.flavors)
    cluster.clear()
    return len({pod["metadata"]["labels"]["jobset.sigs.k8s.io/jobset-name"] for pod in seen["pods"]}), found


def test_no_jobset_runs_on_hardware_that_it_is_not_charged_for(cluster):
    kube, accepted, refused = Kube(cluster.box), [], []
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}}
    kube.create(urgent | {"value": 10**9, "preemptionPolicy": "Never"})
    for jobset in thrown(seed=1):
        try:
            kube.call("POST", f"{JOBSETS}?dryRun=All", jobset, token=cluster.vision)
            accepted.append(jobset)
        except AssertionError as refusal:
            assert "gkenap-team-jobs" in str(refusal) and "resulted in error" not in str(refusal)
            refused.append(jobset)
        if len(accepted) == 64:
            break
    assert len(accepted) < len(refused) < len(accepted) * 3

    rounds = [run(cluster, kube, accepted[start::4], cluster.vision) for start in range(4)]
    assert [wrong for _, found in rounds for wrong in found] == []
    assert sum(ran for ran, _ in rounds) > len(accepted) / 2

    # The policy does not hold an admin, who shows what the same JobSets would do without it.
    ranked = [each for each in refused if "priorityClassName" in Written(each).pod]
    _, found = run(cluster, kube, [ranked[0], *[each for each in refused if each not in ranked][:30]], None)
    assert len({wrong.partition(":")[0] for wrong in found}) == 3, found
    kube.delete(urgent)
