"""What we generate, against the real schemas: Terraform's Google provider, GKE's CRDs and the GPU operator's chart."""

import json
from pathlib import Path

import pytest
import yaml

from gkenap.addons.nvidia_gpu_operator import GpuOperator
from gkenap.config.load import Stack, parse_config
from gkenap.install.bundle import make_bundle
from gkenap.plan.build import make_plan
from gkenap.sources.download import Downloads
from sandbox import terraform
from sandbox.workstation import mirror
from tests.program.mocked import as_keys, cloud_resources, example, run_program
from tests.stacks import EVERYTHING, config, limits

STACKS = {
    **{name: example(name) for name in ("dev", "prod", "sandbox")},
    "everything": as_keys(EVERYTHING),
    "gpudirect": as_keys(config(node_pools={"h100": {"machine_type": "a3-highgpu-8g", "nodes": 2, "gpudirect": True}})),
    "no-nap": as_keys(
        config({"network": {"name": "vpc", "subnetwork": "nodes"}}, cluster_autoscaling=limits(enabled=False))
    ),
}


@pytest.mark.parametrize("stack", STACKS)
def test_google_cloud_resources_pass_terraform_validate(stack, small_mirror, tmp_path):
    resources = cloud_resources(run_program(STACKS[stack]))
    assert any(each["type"].endswith("cluster:Cluster") for each in resources)
    terraform.validate(resources, tmp_path)


def test_terraform_validate_can_fail(small_mirror, tmp_path):
    resources = cloud_resources(run_program(STACKS["dev"]))
    next(each for each in resources if each["type"].endswith("cluster:Cluster"))["inputs"]["datapathProvider"] = "FAST"
    with pytest.raises(terraform.InvalidResources, match="datapath_provider"):
        terraform.validate(resources, tmp_path)


def test_every_kind_of_class_and_queue_passes_the_real_crds(cluster, tmp_path):
    gke_installs_gib = {
        "max_count": 8,
        "rdma": True,
        "zones": ["us-central1-a"],
        "priorities": [{"machine_type": "a3-ultragpu-8g", "capacity": "spot"}],
    }
    more = config(
        compute_classes={"by-gke": gke_installs_gib, "fixed": {"priorities": [{"node_pool": "floor"}]}},
        node_pools={"floor": {"machine_type": "g2-standard-4", "nodes": 1}},
    )
    bodies = []
    for keys in (EVERYTHING, more):
        stack = Stack("test", parse_config(keys), tmp_path)
        made = make_bundle(stack, make_plan(stack.config), Downloads(tmp_path / "lock"))
        bodies += [
            item.body
            for item in made.in_order()
            if item.key.kind in ("ComputeClass", "ClusterQueue", "Cohort", "ResourceFlavor")
        ]
    assert sum(body["kind"] == "ComputeClass" for body in bodies) == 7
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": bodies})
    cluster.box.kubectl(
        "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "-f", "-", input=listed
    )


def test_our_operator_values_are_the_charts_own_keys():
    operator = GpuOperator(parse_config(config()).nvidia_gpu_operator)
    chart = yaml.safe_load(Path(mirror(), "gpu-operator", operator.version, "values.yaml").read_text())

    def strangers(ours, theirs, path=""):
        for key, value in ours.items():
            if key not in theirs or not isinstance(value, type(theirs[key])):
                yield path + key
            elif isinstance(value, dict):
                yield from strangers(value, theirs[key], f"{path}{key}.")

    assert list(strangers(operator.values(), chart)) == []
    assert list(strangers({"driver": {"enable": False}}, chart)) == ["driver.enable"]
