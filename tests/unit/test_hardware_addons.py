"""The add-ons that come by themselves with the hardware that needs them."""

import json
import subprocess

import pytest

from gkenap.catalog.allocatable import allocatable, usable
from gkenap.catalog.machines import catalog
from gkenap.kube import labels
from gkenap.kube.objects import Key
from gkenap.kube.pods import pod_templates
from gkenap.kube.resources import Resources
from gkenap.kube.scheduling import all_pass
from gkenap.manifests import shipped
from tests.objects import deployment, obj
from tests.stacks import bundle, inline, limits, plan, planned_bundle, refusal
from tests.unit.change.builders import already_up, job
from tests.unit.test_install import before, body

pytestmark = pytest.mark.usefixtures("small_mirror")

HIGH = {"machine_type": "a3-highgpu-8g", "nodes": 2, "gpudirect": True}
MEGA = {"machine_type": "a3-megagpu-8g", "nodes": 2, "gpudirect": True}
ULTRA = {"machine_type": "a3-ultragpu-8g", "nodes": 2, "reservation": "r", "rdma": True}
A4X = {"machine_type": "a4x-highgpu-4g", "nodes": 18, "reservation": "r", "rdma": True}
MAX = {"machine_type": "a4x-maxgpu-4g-metal", "nodes": 18, "reservation": "r"}
NEEDS = [
    (HIGH, {"gpudirect_tcpx", "device_injector"}),
    (MEGA, {"gpudirect_tcpxo", "device_injector"}),
    (ULTRA, {"nccl_gib_plugin"}),
    (A4X, {"nccl_gib_plugin", "nvidia_dra_driver"}),
    (MAX, {"asapd_lite", "nvidia_dra_driver"}),
    (HIGH | {"gpudirect": False}, set()),
    (ULTRA | {"rdma": False}, set()),
]
ALWAYS = {"kueue", "jobset", "recorder"}
DRA = "nvidia-dra-driver-gpu"
RELEASE = f"Release.helm.sh/{DRA}/{DRA}"


def installed(made):
    return {item.source for item in made.items.values() if item.from_addon} - ALWAYS


def daemons(made):
    sets = [item for key, item in made.items.items() if key.kind == "DaemonSet" and item.from_addon]
    return {item.key.name: pod for item in sets for pod in pod_templates(item.body)}


def daemons_on(made, machine, more_labels):
    node = catalog()[machine].node_labels | {"cloud.google.com/gke-os-distribution": "cos"} | more_labels
    return {name: pod for name, pod in daemons(made).items() if any(all_pass(term, node) for term in pod.node_terms)}


@pytest.mark.parametrize(("pool", "needed"), NEEDS)
def test_a_pool_brings_what_it_needs_and_it_fits_beside_a_job(tmp_path, pool, needed):
    name = "p" * 40
    planned, made = planned_bundle(tmp_path, node_pools={name: pool})
    assert installed(made) == planned.profile.addons.keys() - ALWAYS == needed
    pods = daemons_on(made, pool["machine_type"], {labels.NODE_POOL: name})
    assert pods.keys() == daemons(made).keys()
    assert all(len(value) <= 63 for pod in pods.values() for value in pod.labels.values())
    # GKE's own Pods on a GPU node, and what the plan lets the user's DaemonSets take unasked.
    taken = sum((pod.requests for pod in pods.values()), Resources(cpu=534 + 100, memory=706 + 256))
    machine = catalog()[pool["machine_type"]]
    kept = allocatable(machine) - usable(machine, Resources())
    assert taken["cpu"] <= kept["cpu"]
    assert taken["memory"] + 2 * machine.accelerator_facts.huge_pages <= kept["memory"]


@pytest.mark.parametrize(("pool", "addon"), [(pool, addon) for pool, needed in NEEDS for addon in sorted(needed)])
def test_a_needed_add_on_may_be_the_clusters_own_but_not_missing(tmp_path, pool, addon):
    pools = {"node_pools": {"fast": pool}}
    assert f"{addon}.install: is false, but fast needs it" in refusal(plan, **pools, **{addon: {"install": False}})
    assert "keep one" in refusal(plan, **pools, **{addon: {"install": True, "existing": True}})
    planned, made = planned_bundle(tmp_path, **pools, **{addon: {"existing": True}})
    assert addon not in installed(made)
    assert planned.profile.has_existing(addon)


def test_gpudirect_is_on_its_own_pools_alone_and_another_pool_restarts_nothing(tmp_path):
    one = bundle(tmp_path, node_pools={"a": MEGA})
    made = bundle(tmp_path, node_pools={"a": MEGA, "b": MEGA, "plain": MEGA | {"gpudirect": False}, "high": HIGH})
    assert daemons_on(made, "a3-megagpu-8g", {labels.NODE_POOL: "a"}) == daemons(one)
    assert daemons_on(made, "a3-megagpu-8g", {labels.NODE_POOL: "plain"}) == {}
    on_high = daemons_on(made, "a3-highgpu-8g", {labels.NODE_POOL: "high"})
    assert on_high.keys() == {"gpudirect-tcpx-high", "device-injector-high"}


def test_gib_comes_by_itself_only_where_gke_does_not_install_it(tmp_path):
    def in_class(machine):
        return {"max_count": 72, "rdma": True, "priorities": [{"machine_type": machine, "reservation": "r"}]}

    classes = {"h200": in_class("a3-ultragpu-8g"), "gb200": in_class("a4x-highgpu-4g")}
    made = bundle(tmp_path, compute_classes=classes, node_pools={"own": ULTRA})
    assert daemons_on(made, "a3-ultragpu-8g", {labels.COMPUTE_CLASS: "h200"}) == {}
    (on_arm,) = daemons_on(made, "a4x-highgpu-4g", {labels.COMPUTE_CLASS: "gb200"}).values()
    (on_pool,) = daemons_on(made, "a3-ultragpu-8g", {labels.NODE_POOL: "own"}).values()
    assert "nccl-plugin-gib-arm64:" in on_arm["spec"]["initContainers"][0]["image"]
    assert "nccl-plugin-gib:" in on_pool["spec"]["initContainers"][0]["image"]


@pytest.mark.parametrize(("pools", "count"), [({}, 0), ({"a": HIGH}, 4), ({"a": HIGH, "b": MEGA, "c": MEGA}, 8)])
def test_each_gpu_nic_has_a_network_after_its_parameters(tmp_path, pools, count):
    made = bundle(tmp_path, node_pools=pools)
    networks = [key for key in made.items if key.kind == "Network"]
    assert len(networks) == count
    for key in networks:
        parameters = f"GKENetworkParamSet.networking.gke.io/{key.name}"
        assert parameters in before(made, str(key))
        assert body(made, parameters)["spec"]["deviceMode"] == "NetDevice"


def test_a_closed_network_names_its_registry_and_chart(tmp_path):
    mirror = {"registry": "mirror.example.com:5000/gke"}
    made = bundle(tmp_path, node_pools={"a": MEGA}, gpudirect_tcpxo=mirror, device_injector=mirror)
    specs = [pod["spec"] for pod in daemons(made).values()]
    images = {each["image"] for spec in specs for each in [*spec.get("initContainers", []), *spec["containers"]]}
    assert {image.split("/")[0] for image in images} == {"mirror.example.com:5000", "gke.gcr.io"}
    assert "mirror.example.com:5000/gke/gce-ai-infra/gpudirect-tcpxo/nccl-plugin-gpudirecttcpx-dev:v1.0.15" in images
    made = bundle(tmp_path, node_pools={"a": A4X}, nvidia_dra_driver={"chart": "oci://mirror.example.com/dra"})
    assert "repository" not in body(made, RELEASE)["spec"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"gpudirect_tcpx": {"install": True}}, "no pool that it serves has `gpudirect: true`"),
        ({"node_pools": {"a": MEGA}, "gpudirect_tcpxo": {"version": "v9.0.0"}}, "needs its own sidecar"),
        ({"device_injector": {"version": "v1.0.0"}}, "must be an image's digest"),
        ({"asapd_lite": {"registry": "https://mirror.example.com"}}, "must be HOST or HOST/PATH"),
        ({"nvidia_dra_driver": {"install": True}}, "no machine that it serves (a4x-highgpu-4g, a4x-maxgpu-4g-metal)"),
        *(
            ({"node_pools": {"a": A4X}, "nvidia_dra_driver": {"values": {"resources": {part: {"enabled": on}}}}}, said)
            for part, on, said in [("gpus", True, "two owners"), ("computeDomains", False, "jobs need them")]
        ),
    ],
)
def test_refusals(keys, said):
    assert said in refusal(plan, **keys)


def test_compute_domains_wait_for_the_driver_and_the_driver_for_its_quota(tmp_path):
    domain = obj("resource.nvidia.com/v1beta1", "ComputeDomain", "mine", "default")
    made = bundle(tmp_path, cluster_autoscaling=limits(("a4x-highgpu-4g", 72)), apply_manifests=[inline(domain)])
    assert RELEASE in before(made, "ComputeDomain.resource.nvidia.com/default/mine")
    assert f"ResourceQuota/{DRA}/critical-pods" in before(made, RELEASE)
    values = body(made, RELEASE)["spec"]["values"]
    assert values["resources"] == {"gpus": {"enabled": False}}
    assert '"values": ["system"]' in json.dumps(values["controller"])
    assert '"values": ["nvidia-gb200", "nvidia-gb300"]' in json.dumps(values["kubeletPlugin"])


def test_a_stack_whose_manifests_bring_an_add_on_gets_no_second_one(tmp_path):
    theirs = [inline(obj("v1", "Namespace", DRA), deployment("asapd-lite", "kube-system", "DaemonSet"))]
    keys = {"node_pools": {"max": MAX}, "apply_manifests": theirs}
    assert installed(bundle(tmp_path, **keys)) == set()
    made = bundle(tmp_path, **keys, nvidia_dra_driver={"install": True})
    assert f"Namespace/{DRA}" in before(made, RELEASE)


def pod_on(node, owner):
    pod = obj("v1", "Pod", f"on-{node}", owner.namespace, spec={"nodeName": node})
    pod["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": owner.kind, "name": owner.name}]
    return pod


@pytest.mark.parametrize(("pool", "addon"), [(pool, addon) for pool, needed in NEEDS for addon in sorted(needed)])
def test_removing_one_interrupts_only_the_jobs_on_its_nodes(pool, addon):
    world = already_up({"node_pools": {"fast": pool}}, "v1.36.4-gke.1").add(*job())
    ours = [
        key for key, each in world.objects.items() if each["metadata"].get("labels", {}).get(labels.SOURCE) == addon
    ]
    owner = next((key for key in ours if key.kind == "DaemonSet"), Key("apps", "DaemonSet", DRA, "from-the-chart"))
    edit = {addon: {"existing": True}}
    world.add(pod_on("another-node", owner)).judge(edit)
    said = refusal(world.add(pod_on("train-0", owner)).judge, edit)
    assert f"removing {addon} from their nodes: would interrupt JobSet team-speech/train" in said


def test_a_waiting_job_keeps_the_networks_that_it_names():
    waiting = job(state="queued")
    template = waiting[1]["spec"]["podSets"][0]["template"]
    template["metadata"]["annotations"] = {"networking.gke.io/interfaces": json.dumps([{"network": "gpudirect-7"}])}
    world = already_up({"node_pools": {"high": HIGH, "mega": MEGA}}, "v1.36.4-gke.1").add(*waiting)
    assert "deleting Network gpudirect-7" in refusal(world.judge, {"node_pools": {"mega": None}})


def test_a_workload_that_names_a_network_comes_after_it(tmp_path):
    mine = deployment("mine", "default")
    interfaces = json.dumps([{"interfaceName": "eth1", "network": "gpudirect-3"}])
    mine["spec"]["template"]["metadata"]["annotations"] = {"networking.gke.io/interfaces": interfaces}
    made = bundle(tmp_path, node_pools={"a": HIGH}, apply_manifests=[inline(mine)])
    assert "Network.networking.gke.io/gpudirect-3" in before(made, "Deployment.apps/default/mine")


def script_of(manifest, part):
    return shipped(manifest)[0]["spec"]["template"]["spec"][part][0]["command"][-1]


@pytest.mark.parametrize(("failed", "status", "reset"), [("", 0, []), ("2: gpu0rdma0 inet6", 1, ["down", "up"])])
def test_asapd_sets_the_nics_up_before_it_looks_at_them(failed, status, reset):
    stubs = f"""
        set_up() {{ ready=yes; }}; sleep() {{ :; }}
        ip() {{ if [ "$1" = link ]; then echo "$4"; elif [ "$ready" ]; then echo '{failed}'; else echo early >&2; fi; }}
    """
    script = script_of("asapd_lite", "containers").replace("/usr/local/bin/run_asapd_lite.sh", "set_up")
    ran = subprocess.run(["bash", "-c", stubs + script], capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stdout.split(), ran.stderr) == (status, reset, "")


def test_tcpxo_opens_just_its_own_devices_and_only_once(tmp_path):
    for address, device in (("0000:04:00.0", "0x0084"), ("0000:05:00.0", "0x0042")):
        (folder := tmp_path / "pci" / address).mkdir(parents=True)
        for name, content in {"vendor": "0x1ae0\n", "device": f"{device}\n", "resource0": ""}.items():
            (folder / name).write_text(content)
    stubs = 'iptables() { :; }; modprobe() { :; }; mount() { cp "$2"/* "$3"; echo mounted; }\n'
    script = script_of("gpudirect_tcpxo", "initContainers")
    script = script.replace("/sys/bus/pci/devices", "pci").replace("/dev/aperture_devices", "open")
    runs = [subprocess.check_output(["sh", "-ec", stubs + script], cwd=tmp_path, text=True) for _ in range(2)]
    assert runs == ["mounted\n", ""]
    (resource,) = tmp_path.glob("open/*/resource0")
    assert (resource.parent.name, resource.stat().st_mode & 0o666) == ("0000:04:00.0", 0o666)
