"""A pool as planned and the same pool as GKE describes it must look alike, or every edit of it would be refused."""

import pytest

from gkenap.change.pools import live_shape, planned_shape
from gkenap.components import gke_args
from gkenap.config.load import parse_config
from gkenap.plan.build import make_plan
from tests.stacks import EVERYTHING, plan
from tests.unit.change.builders import described_pool

ACCOUNT = "nodes@acme.iam.gserviceaccount.com"


def test_every_kind_of_pool_has_its_own_shape_in_both_forms():
    planned = make_plan(parse_config(EVERYTHING))
    pools = [*(gke_args.static_pool_args(planned, pool, ACCOUNT) for pool in planned.pools), gke_args.system_pool_args(planned, ACCOUNT)]  # fmt: skip
    nodes = [*(pool.nodes for pool in planned.pools), planned.system_nodes]
    shapes = [planned_shape(each, ACCOUNT, planned.node_scopes) for each in nodes]
    assert [live_shape(described_pool(args), each.labels) for args, each in zip(pools, nodes, strict=True)] == shapes
    assert len({str(shape) for shape in shapes}) == 6


@pytest.mark.parametrize(
    ("config", "differs"),
    [
        ({}, []),
        ({"labels": {"gkenap/pool": "gpus", "added-by": "gke"}}, []),
        ({"machineType": "g2-standard-8"}, ["machine type"]),
        ({"accelerators": []}, ["GPUs"]),
        ({"diskSizeGb": 200}, ["disk"]),
        ({"serviceAccount": "default"}, ["account"]),
        ({"oauthScopes": []}, ["scopes"]),
        ({"spot": True}, ["capacity"]),
        ({"flexStart": True}, ["capacity"]),
        ({"reservationAffinity": {"values": ["r"]}}, ["reservation"]),
        ({"labels": {"cloud.google.com/compute-class": "gpus"}}, ["labels"]),
    ],
    ids=str,
)
def test_only_what_makes_nodes_anew_is_a_difference(config, differs):
    planned = plan(node_pools={"gpus": {"machine_type": "g2-standard-4", "nodes": 1}})
    wanted = planned_shape(planned.pools[0].nodes, ACCOUNT, planned.node_scopes)
    as_gke_has_it = {
        "machineType": "g2-standard-4",
        "accelerators": [{"acceleratorCount": "1", "acceleratorType": "nvidia-l4"}],
        "diskType": "pd-balanced",
        "diskSizeGb": 100,
        "imageType": "COS_CONTAINERD",
        "serviceAccount": ACCOUNT,
        "oauthScopes": ["https://www.googleapis.com/auth/cloud-platform"],
        "reservationAffinity": {"consumeReservationType": "NO_RESERVATION"},
        "labels": {"gkenap/pool": "gpus"},
    }
    live = live_shape({"config": as_gke_has_it | config, "placementPolicy": {}, "queuedProvisioning": {}})
    assert [part for part in wanted if wanted[part] != live[part]] == differs
