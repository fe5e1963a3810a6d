"""The GPU operator's values, held to a model of what its Pods wait for on a GKE node.

The model follows NVIDIA/gpu-operator v26.3.3: `isStateEnabled`, `setRuntimeClassName` and `transformToolkitCtrForCDI` in
controllers/, and the init containers in assets/.
"""

import pytest

from gkenap.kube.fields import dig, merged
from tests.objects import deployment
from tests.stacks import bundle, inline, limits, plan, refusal

pytestmark = pytest.mark.usefixtures("small_mirror")

GKE_DRIVER = "/home/kubernetes/bin/nvidia"
CHART = {
    **{part: {"enabled": True} for part in ("driver", "devicePlugin", "dcgmExporter", "gfd", "migManager", "cdi")},
    "toolkit": {"enabled": True, "installDir": "/usr/local/nvidia", "env": []},
    "dcgm": {"enabled": False},
    "hostPaths": {"driverInstallDir": "/run/nvidia/driver"},
    "daemonsets": {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]},
    "node-feature-discovery": {"worker": {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]}},
}
# In the order in which they can start: what each waits for, and what it then gives.
OPERANDS = {
    "toolkit": ({"driver", "writable folder", "containerd's config"}, {"runtime"}),
    "validator": ({"driver", "runtime", "CDI"}, {"toolkit-ready"}),
    "devicePlugin": ({"runtime", "toolkit-ready"}, set()),
    "dcgm": ({"runtime", "toolkit-ready"}, set()),
    "dcgmExporter": ({"runtime", "toolkit-ready"}, set()),
    "gfd": ({"runtime", "toolkit-ready"}, set()),
    "migManager": ({"runtime", "toolkit-ready"}, set()),
}
NODES = {
    "NAP's own": ["nvidia.com/gpu", "cloud.google.com/gke-spot"],
    "queued": ["nvidia.com/gpu", "cloud.google.com/gke-queued"],
    "class": ["nvidia.com/gpu", "cloud.google.com/compute-class"],
    "pool": ["nvidia.com/gpu", "gkenap/pool"],
    "Arm": ["nvidia.com/gpu", "kubernetes.io/arch"],
}
OWN_PLUGIN = {
    "cluster_autoscaling": limits(),
    "compute_classes": {"c": {"max_count": 1, "priorities": [{"machine_type": "g2-standard-4"}]}},
    "apply_manifests": [inline(deployment("nvidia-driver-installer", "kube-system", "DaemonSet"))],
}


def operator(values=None, **settings):
    return {"nvidia_gpu_operator": {"install": True, "values": values or {}, **settings}}


def released(folder, **keys):
    made = bundle(folder, **keys)
    (release,) = (item.body for key, item in made.items.items() if key.kind == "Release")
    return merged(CHART, release["spec"]["values"])


def variables(values):
    return {each["name"]: each["value"] for each in values["toolkit"]["env"]}


def not_ready(values, taints=()):
    """The enabled operands that never become ready on a node with those taints."""
    on_the_node = {
        "driver": values["hostPaths"]["driverInstallDir"] == GKE_DRIVER,
        "writable folder": values["toolkit"]["installDir"].startswith("/home/kubernetes/"),
        "containerd's config": variables(values).get("RUNTIME_CONFIG_SOURCE") == "file",
        "CDI": values["cdi"]["enabled"] and values["cdi"].get("default", True),
    }
    has = {name for name, is_there in on_the_node.items() if is_there}
    lists = values["daemonsets"]["tolerations"], values["node-feature-discovery"]["worker"]["tolerations"]
    reaches = all(any(one.get("key", taint) == taint for one in each) for each in lists for taint in taints)
    stuck = []
    for name, (needs, gives) in OPERANDS.items():
        if name == "validator" or values[name]["enabled"]:
            if reaches and needs <= has:
                has |= gives
            else:
                stuck.append(name)
    return stuck


@pytest.mark.parametrize("version", ["v24.6.0", "v25.3.4", "v26.3.3"])
def test_every_pod_can_become_ready_and_gke_alone_hands_out_the_gpus(tmp_path, version):
    values = released(tmp_path, **operator(version=version))
    assert {node: not_ready(values, taints) for node, taints in NODES.items()} == {node: [] for node in NODES}
    assert [values[part]["enabled"] for part in ("driver", "devicePlugin", "migManager")] == [False] * 3
    if version < "v25.10":
        assert values["cdi"]["default"]
        assert variables(values)["CONTAINERD_SET_AS_DEFAULT"] == "false"
    assert not [note for note in plan(**operator(version=version)).notes if "operator" in note]


def test_the_operator_may_have_the_plugin_in_gkes_place(tmp_path):
    values = released(tmp_path, **OWN_PLUGIN, **operator({"devicePlugin": {"enabled": True}}))
    assert not_ready(values, NODES["class"]) == []
    assert [values[part]["enabled"] for part in ("driver", "devicePlugin", "migManager")] == [False, True, True]
    assert "config" not in values["dcgmExporter"]


@pytest.mark.parametrize(
    ("theirs", "named"),
    [
        ({"toolkit": {"enabled": False}}, "toolkit.enabled"),
        ({"toolkit": {"installDir": "/usr/local/nvidia"}}, "toolkit.installDir"),
        ({"toolkit": {"env": [{"name": "RUNTIME_CONFIG_SOURCE", "value": "command"}]}}, "RUNTIME_CONFIG_SOURCE"),
        ({"hostPaths": {"driverInstallDir": "/"}}, "hostPaths.driverInstallDir"),
        ({"daemonsets": CHART["daemonsets"]}, "daemonsets.tolerations"),
        ({"node-feature-discovery": CHART["node-feature-discovery"]}, "worker.tolerations"),
    ],
)
def test_values_that_leave_pods_waiting_are_noted(tmp_path, theirs, named):
    assert {"validator", "dcgmExporter", "gfd"} <= set(not_ready(released(tmp_path, **operator(theirs)), NODES["Arm"]))
    assert len([note for note in plan(**operator(theirs)).notes if named in note]) == 1


@pytest.mark.parametrize(
    ("theirs", "said"),
    [
        ({"cdi": {"enabled": False}}, "cdi.enabled: can make `nvidia` the default runtime"),
        ({"toolkit": {"env": [{"name": "CONTAINERD_SET_AS_DEFAULT", "value": "1"}]}}, "the default runtime"),
        ({"toolkit": {"env": [{"name": "NVIDIA_RUNTIME_SET_AS_DEFAULT", "value": True}]}}, "the default runtime"),
        ({"toolkit": {"enabled": False}, "devicePlugin": {"enabled": True}}, "the operator's device plugin needs it"),
    ],
)
def test_values_that_break_the_handing_out_of_gpus_are_refused(theirs, said):
    assert said in refusal(plan, **operator(theirs))


def test_a_variable_of_the_users_does_not_cost_ours(tmp_path):
    values = released(tmp_path, **operator({"toolkit": {"env": [{"name": "MINE", "value": "1"}]}}))
    assert variables(values) == {"RUNTIME_CONFIG_SOURCE": "file", "MINE": "1"}


def test_the_exporter_leaves_profiling_to_gkes_dcgm_unless_told_otherwise(tmp_path):
    def metrics(values=None):
        items = bundle(tmp_path, **operator(values)).items.items()
        return {
            key.name: item.body for key, item in items if (key.kind, key.namespace) == ("ConfigMap", "gpu-operator")
        }

    name = dig(released(tmp_path, **operator()), "dcgmExporter", "config", "name")
    rows = [line.split(", ") for line in metrics()[name]["data"]["dcgm-metrics.csv"].splitlines()]
    assert rows
    assert all(len(row) == 3 and row[0].startswith("DCGM_FI_DEV_") for row in rows)
    assert metrics({"dcgmExporter": {"config": {"name": "mine"}}}) == {}
