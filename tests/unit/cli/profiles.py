"""The stacks that the command line is tried on, and the flags that every job needs."""

from tests.stacks import limits, plan

PROFILE = plan(
    cluster_autoscaling=limits(
        ("a3-highgpu-8g", 32),
        ("g2-standard-4", 4),
        ("a4-highgpu-8g", 8),
        ("ct6e-standard-4t", 32),
        ("n2-standard-32", 2),
    ),
    compute_classes={
        "cheap": {
            "max_count": 2,
            "priorities": [{"machine_type": "g2-standard-8", "capacity": "spot"}, {"machine_type": "g2-standard-16"}],
        }
    },
    teams={"vision": {"share": 3}, "speech": {"borrowing_limits": {"a3-highgpu-8g": 8}}},
    nccl_gib_plugin={"install": True},
).profile
RULE = ("machine_type", "capacity", "max_run_duration")
MIXED = plan(
    cluster_autoscaling=limits(
        ("g2-standard-4", 4), ("ct5lp-hightpu-4t", 32), ("ct5p-hightpu-4t", 32), ("n2-standard-16", 2)
    ),
    compute_classes={
        name: {"max_count": count, "priorities": [dict(zip(RULE, rule, strict=False)) for rule in rules]}
        for name, count, rules in [
            ("a100", 16, [("a2-highgpu-1g", "spot"), ("a2-highgpu-8g",)]),
            ("l4", 8, [("g2-standard-8", "spot"), ("g2-standard-24",)]),
            ("any", 2, [("a2-highgpu-1g", "spot"), ("g2-standard-8",)]),
            ("flex", 2, [("g2-standard-8", "flex-start", "1h"), ("g2-standard-12", "flex-start", "150m")]),
            ("brief", 1, [("g2-standard-8", "flex-start", "10m")]),
            ("flex-first", 2, [("g2-standard-8", "flex-start", "1h"), ("g2-standard-8",)]),
        ]
    },
    node_pools={
        "warm": {"machine_type": "g2-standard-4", "nodes": 1},
        "only": {"machine_type": "a2-ultragpu-1g", "nodes": 2},
    },
    teams={"vision": {"share": 3}, "speech": {"borrowing_limits": {"g2-standard-4": 0, "ct5lp-hightpu-4t": 8}}},
)
BASE = "--name job --image image --team vision"
