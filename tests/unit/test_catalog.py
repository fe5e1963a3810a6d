import csv
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

from gkenap.catalog import tpu
from gkenap.catalog.allocatable import allocatable_cpu, allocatable_disk, allocatable_memory, usable
from gkenap.catalog.families import Family, accelerators
from gkenap.catalog.machines import catalog
from gkenap.catalog.offers import Reservation, parse_reservation
from gkenap.catalog.shorthands import machine_choices, shorthands
from gkenap.catalog.versions import is_older
from gkenap.kube.durations import parse_duration
from gkenap.kube.resources import parse_amount, to_quantity
from tests.published_nodes import PUBLISHED

DATA = Path(__file__).parents[2] / "gkenap" / "catalog"
FACTS = yaml.safe_load((DATA / "families.yaml").read_text())


@pytest.mark.parametrize("name", PUBLISHED)
def test_allocatable_matches_published_nodes(name):
    (cpu, memory_kib), tolerance = PUBLISHED[name], 0.01 if name == "e2-small" else 0.0025
    machine = catalog()[name]
    assert allocatable_cpu(machine) == cpu
    assert allocatable_memory(machine) == pytest.approx(memory_kib / 1024, rel=tolerance)
    # The system Pods of a published node took 384m and 626 MiB.
    room = usable(machine, {})
    assert room["cpu"] <= cpu - 384
    assert room["memory"] <= memory_kib / 1024 - 626


@pytest.mark.parametrize(
    ("name", "mib"),
    [
        ("a4x-highgpu-4g", 863482),
        ("c4a-highmem-96-metal", 749255),
        ("c4a-highmem-72", 560190),
        ("n4a-highmem-64", 497168),
        ("c4a-highmem-48", 371124),
        ("c4a-standard-64", 245081),
        # The machine's MiB, less the table's own rows for the kernel, GKE's reserve and the eviction threshold.
        ("c4a-standard-16", 65536 - 1350 - 5572 - 100),
        ("t2a-standard-1", 4096 - 178 - 1019 - 100),
    ],
)
def test_allocatable_memory_on_arm_is_what_gkes_autoscaler_expects(name, mib):
    assert allocatable_memory(catalog()[name]) == mib


@pytest.mark.parametrize(
    ("name", "disks"),
    [
        ("ct3-hightpu-4t", {"pd-balanced", "pd-ssd", "pd-standard"}),
        ("ct3p-hightpu-4t", {"pd-balanced", "pd-ssd", "pd-standard"}),
        ("h3-standard-88", {"pd-balanced", "hyperdisk-balanced"}),
    ],
)
def test_boot_disks_are_those_of_gkes_autoscaler(name, disks):
    ours = catalog()[name].family_facts.boot_disks
    assert (ours[0], set(ours)) == ("pd-balanced", disks)


def test_allocatable_disk_matches_a_published_node():
    assert allocatable_disk(100) == pytest.approx(47060071478, abs=1024)


def test_a_machine_with_one_thread_a_core_counts_whole_against_the_limits():
    machine = catalog()["ct6e-standard-8t"]
    assert (machine.footprint["cpu"], allocatable_cpu(machine)) == (360, 179480)


@pytest.mark.parametrize(
    ("text", "machine", "topology"),
    [
        ("H100-8", "a3-highgpu-8g", None),
        (" g2-4 ", "g2-standard-4", None),
        ("l4-4", "g2-standard-48", None),
        ("a100-80gb-2", "a2-ultragpu-2g", None),
        ("nvidia-l4", "g2-standard-4", None),
        ("n2-standard-32-2", "n2-standard-32", None),
        ("v4-8", "ct4p-hightpu-4t", "2x2x1"),
        ("v5p-128", "ct5p-hightpu-4t", "4x4x4"),
        ("v5litepod-8", "ct5lp-hightpu-8t", "2x4"),
        ("v6e-1", "ct6e-standard-1t", "1x1"),
        ("v6e-256", "ct6e-standard-4t", "16x16"),
        ("tpu7x-4x4x12", "tpu7x-standard-4t", "4x4x12"),
    ],
)
def test_shorthands(text, machine, topology):
    meaning = machine_choices(text, catalog())[0]
    assert (meaning.machine.name, meaning.topology) == (machine, topology)


def test_every_shorthand_is_a_machine_and_nonsense_is_none():
    assert set(shorthands().values()) <= set(catalog())
    names = Counter(name for facts in accelerators().values() for names in facts.shorthands.values() for name in names)
    assert [name for name, uses in names.items() if uses > 1 or name in catalog()] == [], "a name means two machines"
    assert [machine_choices(text, catalog()) for text in ("", "h100", "v6e-3", "v5p-4x4x5")] == [[]] * 4


def test_the_columns_of_machines_csv_have_their_own_words():
    with (DATA / "machines.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    words = {
        "arch": "amd64|arm64",
        "nap": "yes|explicit|no|unlisted",
        "shared_core": "true|false",
        "accelerator": "(nvidia-.+|tpu.+)?",
    }
    wrong = [(row["machine_type"], name) for row in rows for name in words if not re.fullmatch(words[name], row[name])]
    assert wrong == [], f"these columns take {words}"
    assert len(rows) == len(catalog()), "a machine type has two rows"


@pytest.mark.parametrize("name", sorted(FACTS["families"].keys() - {"*"}))
def test_a_family_in_families_yaml_has_machines_and_known_keys(name):
    machines = [machine for machine in catalog().values() if machine.family == name]
    assert {type(machine.family_facts) for machine in machines} == {Family}


@pytest.mark.parametrize("name", FACTS["accelerators"])
def test_an_accelerator_in_families_yaml_has_machines_and_known_keys(name):
    facts, own = accelerators()[name], {each.name for each in catalog().values() if each.accelerator == name}
    assert own or facts.attaches_to, "no row of machines.csv has it"
    assert set(facts.shorthands) <= own


def test_slices_have_whole_hosts_and_stop_at_the_pod():
    for machine in (each for each in catalog().values() if each.device == "google.com/tpu"):
        assert all(tpu.chips(shape) % machine.accelerator_count == 0 for shape in tpu.topologies(machine))
    assert max(map(tpu.chips, tpu.topologies(catalog()["ct5p-hightpu-4t"]))) == 8960


def test_reservations():
    url = "https://www.googleapis.com/compute/v1/projects/p/zones/us-east1-b/reservations/r/reservationBlocks/b"
    assert parse_reservation(url) == Reservation("r", "p", "us-east1-b", "b")
    assert parse_reservation("r") == Reservation("r")
    for malformed in ("", "projects/p", "r/reservationSubBlocks/s", "a b"):
        with pytest.raises(ValueError, match="not a reservation"):
            parse_reservation(malformed)


def test_versions_compare_as_far_as_they_go():
    gate = "1.35.2-gke.1842000"
    assert [is_older(v, gate) for v in ("1.34", "1.35", "1.35.2-gke.99", "1.35.10-gke.1")] == [True, False, True, False]


def test_quantities_are_written_as_the_api_server_stores_them():
    assert [to_quantity("cpu", n) for n in (0, 1500, 2000, 2_000_000)] == ["0", "1500m", "2", "2k"]
    assert [to_quantity("memory", n) for n in (0, 1000, 2048, 2**20)] == ["0", "1000Mi", "2Gi", "1Ti"]
    assert [parse_amount("memory", text) for text in ("1G", "1.5Gi", "1e9")] == [954, 1536, 954]


def test_durations_need_a_unit():
    assert [parse_duration(text) for text in ("7d", "1H 30m")] == [604800, 5400]
    for text in ("7", "1.5h", "0s", "1w"):
        with pytest.raises(ValueError, match=r"duration|between"):
            parse_duration(text)
