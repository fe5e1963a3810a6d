"""Seeded samples of users' own Kueue objects, each queue with one job, and what the job helper says of them."""

import random
from dataclasses import dataclass
from functools import cached_property

from gkenap.config.load import parse_config
from gkenap.errors import Refused
from gkenap.flavors.queues import assigner_of
from gkenap.install.classes import compute_class
from gkenap.jobs.jobset import build_jobset
from gkenap.jobs.preflight import preflight
from gkenap.jobs.spec import Job
from gkenap.kube.pods import Pod, PodSet
from gkenap.plan.build import make_plan
from gkenap.sources.kube_yaml import Document
from tests.objects import obj
from tests.queue_oracle import Nodes
from tests.stacks import config, limits

API, GKE, GPU = "kueue.x-k8s.io/v1beta2", "cloud.google.com/", "nvidia.com/gpu"
UNDEFINED_FLAVOR = "undefined"
# Its limits hold every job here, so only the queues refuse any.
STACK = {
    "cluster_autoscaling": limits(("g2-standard-4", 8), ("a2-highgpu-1g", 8), ("n2-standard-4", 8)),
    "compute_classes": {
        "cheap": {
            "max_count": 8,
            "priorities": [{"machine_type": "g2-standard-12", "capacity": "spot"}, {"machine_type": "g2-standard-16"}],
        }
    },
    "node_pools": {"warm": {"machine_type": "g2-standard-8", "max_nodes": 8, "capacity": "spot"}},
}
_HARDWARE = [
    *[({"compute_type": "g2-standard-4"}, GPU)] * 3,
    ({"compute_type": "a2-highgpu-1g"}, GPU),
    ({"compute_class": "cheap"}, GPU),
    ({"node_pool": "warm"}, GPU),
    ({"compute_type": "n2-standard-4"}, "cpu"),
    ({"compute_type": "e2-standard-4"}, "cpu"),
]
_OTHER_ZONE = "us-central1-f"
_LABELS = [
    *[(GKE + "gke-accelerator", "nvidia-l4")] * 3,
    (GKE + "gke-accelerator", "nvidia-tesla-a100"),
    (GKE + "machine-family", "n2"),
    ("node.kubernetes.io/instance-type", "g2-standard-4"),
    (GKE + "gke-spot", "true"),
    (GKE + "gke-provisioning", "spot"),
    (GKE + "gke-provisioning", "standard"),
    (GKE + "compute-class", "cheap"),
    (GKE + "gke-nodepool", "warm"),
    (GKE + "gke-nodepool", "system"),
    ("kubernetes.io/arch", "amd64"),
    ("topology.kubernetes.io/zone", "us-central1-a"),
    ("topology.kubernetes.io/zone", _OTHER_ZONE),
]
_TAINTS = [(GPU, "present"), (GPU, "present"), (GKE + "gke-spot", "true"), ("example.com/reserved", "yes")]
_EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
# About what one Pod takes, so that quotas are often just enough or just too little.
_UNITS = {"cpu": (4, ""), "memory": (16, "Gi"), GPU: (1, ""), "pods": (1, "")}
_GROUPINGS = [
    *[[["cpu", "memory", GPU]]] * 3,
    [["cpu", "memory", GPU, "pods"]],
    [["cpu", "memory"], [GPU]],
    [["cpu", GPU], ["memory"], ["pods"]],
    [["cpu", GPU]],
    [[GPU]],
    [["cpu", "memory", "pods"]],
]
_NAMESPACES = {"red": {"colour": "red"}, "blue": {"colour": "blue"}, "plain": {}}


def plan_with(objects, **keys):
    """The plan of the stack above, with these objects in `kueue.config_path`."""
    kueue = {"config_path": "queues.yaml", **keys.pop("kueue", {})}
    documents = [Document(body, "queues.yaml:1") for body in objects]
    return make_plan(parse_config(config(**STACK | keys, kueue=kueue)), None, documents)


def group(**flavors):
    """A resource group. Each flavor maps resources to their nominal quota, or to their whole entry."""
    entries = {
        flavor: [{"name": name, **(v if isinstance(v, dict) else {"nominalQuota": v})} for name, v in quotas.items()]
        for flavor, quotas in flavors.items()
    }
    return {
        "coveredResources": list(next(iter(flavors.values()))),
        "flavors": [{"name": flavor, "resources": resources} for flavor, resources in entries.items()],
    }


def queue(name, namespace, *groups, **spec):
    """A ClusterQueue and its LocalQueue. A field that is None is left out."""
    spec = {"namespaceSelector": {}, "resourceGroups": list(groups)} | spec
    return [
        obj(API, "ClusterQueue", name, spec={key: value for key, value in spec.items() if value is not None}),
        obj(API, "LocalQueue", name, namespace, spec={"clusterQueue": name}),
    ]


def pods_of(jobset):
    """How many Pods a JobSet of the helper has, and their spec."""
    (replicated,) = jobset["spec"]["replicatedJobs"]
    spec = replicated["template"]["spec"]
    return replicated["replicas"] * spec["parallelism"], spec["template"]["spec"]


@dataclass
class Case:
    """One job. Its ClusterQueue and LocalQueue have its name, and no other job can use their quota."""

    job: Job
    namespace: str
    holders: list
    """Its queues, the other ClusterQueues of its cohorts, and the Cohorts."""
    counted: list
    """The resources that its queue covers, and the one that the job cannot do without."""


class Sample:
    def __init__(self, seed, jobs, kueue_version):
        self._rng, self._kueue = random.Random(seed), {"version": kueue_version}
        self._flavors = {f"f{n}": self._flavor_spec() for n in range(40)} | {f"bare{n}": {} for n in range(9)}
        self.shared = [
            *(obj("v1", "Namespace", name, metadata={"labels": labels}) for name, labels in _NAMESPACES.items()),
            *(obj(API, "ResourceFlavor", name, spec=spec) for name, spec in self._flavors.items()),
        ]
        self.cases = [self._case(f"q{n}") for n in range(jobs)]
        self.objects = [*self.shared, *(body for case in self.cases for body in case.holders)]
        self.plan = plan_with(self.objects, kueue=self._kueue)

    def submitted(self, case):
        """The JobSet that the helper submits, or None if it refuses the job."""
        try:
            return _jobset(case, self.plan.profile)
        except Refused:
            return None

    def jobset(self, case):
        """The JobSet that the helper builds if the same queue has no end of quota, and no labels or taints."""
        return _jobset(case, self._boundless)

    def assigned(self, case):
        """The flavors that the product expects Kueue to give the job; none if it would never be admitted."""
        profile, (count, spec) = self.plan.profile, pods_of(self.jobset(case))
        (own,) = [each for each in profile.teams[case.namespace].queues if each.name == case.job.queue]
        return set() if own.closed else set(assigner_of(profile, own).assign([PodSet(count, Pod(spec=spec))]).flavors)

    def nodes(self):
        """The oracle of the stack's nodes."""
        classes = [compute_class(each, self.plan.config) for each in self.plan.classes]
        return Nodes(self.plan.profile.limits, STACK["node_pools"], classes)

    @cached_property
    def _boundless(self):
        queues = [
            queue(case.job.queue, case.namespace, group(bare0=dict.fromkeys(case.counted, "1Pi")))
            for case in self.cases
        ]
        return plan_with([*self.shared, *(body for pair in queues for body in pair)], kueue=self._kueue).profile

    def _flavor_spec(self):
        rng = self._rng
        taints = [
            {"key": key, "value": value, "effect": rng.choice(_EFFECTS)}
            for key, value in rng.sample(_TAINTS, rng.choice([0, 1, 1]))
        ]
        node_labels = dict(rng.sample(_LABELS, rng.choice([0, 0, 1, 1, 2])))
        spot = [{"key": GKE + "gke-spot", "value": "true", "effect": "NoSchedule"}]
        tolerations = [
            rng.choice([taint, taint | {"effect": rng.choice(_EFFECTS)}, {"key": taint["key"], "operator": "Exists"}])
            for taint in taints + (spot if {"spot", "true"} & set(node_labels.values()) else [])
            if rng.random() < 0.5
        ]
        spec = {"nodeLabels": node_labels, "nodeTaints": taints, "tolerations": tolerations}
        return {key: value for key, value in spec.items() if value}

    def _case(self, name):
        rng = self._rng
        hardware, essential = rng.choice(_HARDWARE)
        if "compute_type" in hardware:
            hardware = hardware | {"gke_nap_provisioning": rng.choice([None, None, "spot", "on-demand"])}
        size = rng.choice([{}, {}, {"cpu": 1}, {"cpu": 2, "memory": "8Gi"}])
        job = Job(name=name, image="i", command="true", queue=name, num_nodes=rng.randint(1, 4), **hardware, **size)
        namespace, grouping = rng.choice(list(_NAMESPACES)), rng.choice(_GROUPINGS)
        # In one queue of five every flavor suits every job, so that only borrowing decides among them.
        is_about_borrowing = rng.random() < 0.2
        names = [each for each in self._flavors if each.startswith("bare") or not is_about_borrowing]
        if "compute_type" not in hardware:
            # The Profile lacks the zones of a class or a pool, so the check cannot judge such a label for them.
            names = [each for each in names if _OTHER_ZONE not in self._flavors[each].get("nodeLabels", {}).values()]
        names = rng.sample(names, 9)
        if rng.random() < 0.02:
            names[0] = UNDEFINED_FLAVOR
        layout = [
            (covered, names[3 * n :][: 3 if is_about_borrowing else rng.randint(1, 3)])
            for n, covered in enumerate(grouping)
        ]
        cohorts = [f"{name}-c{n}" for n in range(rng.choice([2, 3] if is_about_borrowing else [0, 0, 1, 1, 2]))]
        avoids_borrowing = is_about_borrowing or rng.random() < 0.3
        holders = queue(
            name,
            namespace,
            *self._groups(layout, 1 if is_about_borrowing else 8, has_parent=bool(cohorts)),
            cohortName=cohorts[0] if cohorts else None,
            flavorFungibility={"whenCanBorrow": "TryNextFlavor"} if avoids_borrowing else None,
            namespaceSelector={} if rng.random() < 0.85 else self._selector(),
            stopPolicy="Hold" if rng.random() < 0.02 else None,
        )
        for cohort, parent in zip(cohorts, [*cohorts[1:], None], strict=False):
            if rng.random() < 0.5:
                lent = self._groups(layout, 4, has_parent=True)
                holders += queue(f"{cohort}-lender", namespace, *lent, cohortName=cohort)[:1]
            if parent or rng.random() < 0.7:
                spec = {"resourceGroups": self._groups(layout, 4, has_parent=bool(parent))}
                holders.append(obj(API, "Cohort", cohort, spec=spec | ({"parentName": parent} if parent else {})))
        return Case(job, namespace, holders, sorted({essential, *(each for covered in grouping for each in covered)}))

    def _groups(self, layout, most, *, has_parent):
        rng = self._rng

        def entry(resource):
            nominal = rng.randint(0, most)
            amounts = {"nominalQuota": nominal}
            if has_parent and rng.random() < 0.15:
                amounts["borrowingLimit"] = rng.randint(0, 4)
            if has_parent and rng.random() < 0.3:
                amounts["lendingLimit"] = rng.randint(0, nominal)
            unit, suffix = _UNITS[resource]
            return {key: f"{amount * unit}{suffix}" for key, amount in amounts.items()}

        return [group(**{name: {each: entry(each) for each in covered} for name in names}) for covered, names in layout]

    def _selector(self):
        return self._rng.choice(
            [
                None,
                {"matchLabels": {"colour": "red"}},
                {"matchLabels": {"kubernetes.io/metadata.name": "blue"}},
                {"matchExpressions": [{"key": "colour", "operator": "NotIn", "values": ["red"]}]},
                {"matchExpressions": [{"key": "colour", "operator": "Exists"}]},
            ]
        )


def _jobset(case, profile):
    return build_jobset(preflight(case.job, profile, profile.teams[case.namespace]), profile, "i")
