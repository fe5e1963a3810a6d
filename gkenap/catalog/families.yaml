# What is known of each machine family and accelerator, beside the sizes and prices in machines.csv.
# catalog/families.py describes the keys and their defaults. docs/capacity.md credits the sources.

# A family is the part of a machine type before its first hyphen. `types` overrides it for the names that match.
families:
  "*":
    types:
      "*-custom-*": {first_version: 1.33.2-gke.1111000}

  e2: {boot_disks: &persistent-disks [pd-balanced, pd-ssd, pd-standard]}
  n1: {boot_disks: *persistent-disks}
  n2: {boot_disks: *persistent-disks, compact_nodes: 150}
  n2d: {boot_disks: *persistent-disks, compact_nodes: 150}
  c2: {boot_disks: *persistent-disks, compact_nodes: 150}
  c2d: {boot_disks: *persistent-disks, compact_nodes: 150}
  t2a: {boot_disks: *persistent-disks}
  t2d: {boot_disks: *persistent-disks}
  c3:
    compact_nodes: 150
    boot_disks: &no-standard-disk [pd-balanced, pd-ssd, hyperdisk-balanced]
    types:
      "*metal*": {first_version: 1.35.3-gke.1389000}
  c3d: {boot_disks: *no-standard-disk, compact_nodes: 150}
  h3: {boot_disks: [pd-balanced, hyperdisk-balanced], compact_nodes: 150}
  z3: {boot_disks: *no-standard-disk}
  c4: {boot_disks: [hyperdisk-balanced], first_version: 1.30.3-gke.1225000, compact_nodes: 150}
  c4a:
    boot_disks: [hyperdisk-balanced]
    first_version: 1.31.3-gke.1056000
    types:
      "*metal*": {first_version: 1.35.3-gke.1389000}
  c4d:
    compact_nodes: 150
    boot_disks: [hyperdisk-balanced]
    first_version: 1.32.3-gke.1717000
    types:
      "*metal*": {first_version: 1.37.0-gke.4713000}
  c4n: {boot_disks: [hyperdisk-balanced], first_version: 1.36.0-gke.3009002, compact_nodes: 150}
  n4: {boot_disks: [hyperdisk-balanced], first_version: 1.29.3}
  n4a: {boot_disks: [hyperdisk-balanced], first_version: 1.34.1-gke.3403001}
  n4d: {boot_disks: [hyperdisk-balanced], first_version: 1.34.1-gke.2037000}
  m4: {boot_disks: [hyperdisk-balanced], compact_nodes: 150}
  h4d: {boot_disks: [hyperdisk-balanced], sold_as: [on-demand, spot, reservation, flex-start], compact_nodes: 150, compact_flex_start: true}

  g2: {boot_disks: [pd-balanced, pd-ssd], first_version: 1.28.2-gke.1098000, compact_nodes: 150}
  g4: {boot_disks: [hyperdisk-balanced], first_version: 1.34.1-gke.1829001, compact_nodes: 1500}
  a2: {boot_disks: *persistent-disks, compact_nodes: 150}
  a3:
    compact_nodes: 96
    boot_disks: *no-standard-disk
    types:
      a3-highgpu-[124]g*: {sold_as: [spot, flex-start]}
      a3-edgegpu*: {sold_as: [on-demand, spot, reservation]}
      a3-ultragpu*:
        sold_as: [spot, reservation, flex-start]
        boot_disks: [hyperdisk-balanced]
        first_version: 1.31.4-gke.1183000
        compact_flex_start: true
  a4: {sold_as: [spot, reservation, flex-start], boot_disks: [hyperdisk-balanced], compact_nodes: 1500, compact_flex_start: true}
  a4x:
    sold_as: [reservation]
    boot_disks: [hyperdisk-balanced]
    first_version: 1.33.4-gke.1036000
    workload_policy: always
    types:
      a4x-maxgpu*: {daemon_memory_mib: 9216} # ASAPD-Lite's 8 GiB of huge pages and 1 GiB of memory

  ct3: {sold_as: [on-demand, spot, reservation], boot_disks: *persistent-disks, first_version: "1.31"}
  ct3p: {sold_as: [on-demand, spot, reservation], boot_disks: *persistent-disks, first_version: "1.31"}
  ct4p: {sold_as: [on-demand, spot, reservation], first_version: "1.29"}
  ct5l: {sold_as: [on-demand, spot, reservation], boot_disks: [pd-balanced, pd-ssd], first_version: "1.29"}
  ct5lp: {boot_disks: [pd-balanced, pd-ssd], first_version: "1.29"}
  ct5p: {boot_disks: [pd-balanced, pd-ssd], first_version: "1.29"}
  ct6e:
    boot_disks: [hyperdisk-balanced]
    first_version: "1.32"
    types:
      ct6e-standard-8t: {visible_vcpus: 180}
  tpu7x: {boot_disks: [hyperdisk-balanced], first_version: 1.34.1-gke.2541000, workload_policy: multi-host}

# By GKE's name, as in machines.csv. The shorthands are Cluster Toolkit's and xpk's.
accelerators:
  nvidia-tesla-t4: {attaches_to: n1, most_vcpus: {1: 48, 2: 48, 4: 96}}
  nvidia-tesla-p4: {attaches_to: n1, most_vcpus: {1: 24, 2: 48, 4: 96}}
  nvidia-tesla-p100: {attaches_to: n1, most_vcpus: {1: 16, 2: 32, 4: 64}}
  nvidia-tesla-v100: {attaches_to: n1, most_vcpus: {1: 12, 2: 24, 4: 48, 8: 96}}
  nvidia-l4:
    shorthands:
      g2-standard-4: [g2-4]
      g2-standard-8: [g2-8]
      g2-standard-12: [g2-12, l4-1]
      g2-standard-16: [g2-16]
      g2-standard-24: [g2-24, l4-2]
      g2-standard-32: [g2-32]
      g2-standard-48: [g2-48, l4-4]
      g2-standard-96: [g2-96, l4-8]
  nvidia-rtx-pro-6000:
    gpu_driver: latest
    shorthands:
      g4-standard-48: [rtx-6000-1]
      g4-standard-96: [rtx-6000-2]
      g4-standard-192: [rtx-6000-4]
      g4-standard-384: [rtx-6000-8]
  nvidia-tesla-a100:
    shorthands:
      a2-highgpu-1g: [a100-1, a100-40gb-1]
      a2-highgpu-2g: [a100-2, a100-40gb-2]
      a2-highgpu-4g: [a100-4, a100-40gb-4]
      a2-highgpu-8g: [a100-8, a100-40gb-8]
      a2-megagpu-16g: [a100-40gb-16]
  nvidia-a100-80gb:
    shorthands:
      a2-ultragpu-1g: [a100-80gb-1]
      a2-ultragpu-2g: [a100-80gb-2]
      a2-ultragpu-4g: [a100-80gb-4]
      a2-ultragpu-8g: [a100-80gb-8]
  nvidia-h100-80gb:
    gpudirect: tcpx
    gpudirect_nics: 4
    shorthands:
      a3-highgpu-1g: [h100-1, h100-80gb-1]
      a3-highgpu-2g: [h100-2, h100-80gb-2]
      a3-highgpu-4g: [h100-4, h100-80gb-4]
      a3-highgpu-8g: [h100-8, h100-80gb-8]
  nvidia-h100-mega-80gb:
    gpudirect: tcpxo
    gpudirect_nics: 8
    shorthands: {a3-megagpu-8g: [h100-mega-8, h100-mega-80gb-8]}
  nvidia-h200-141gb:
    rdma_nics: 8
    shorthands: {a3-ultragpu-8g: [h200-8, h200-141gb-8]}
  nvidia-b200:
    rdma_nics: 8
    shorthands: {a4-highgpu-8g: [b200-8]}
  nvidia-gb200:
    domain_nodes: 18
    rdma_nics: 4
    shorthands: {a4x-highgpu-4g: [gb200-4]}
  nvidia-gb300:
    domain_nodes: 18
    rdma_nics: 8
    gib_in_image: true
    needs_asapd: true
    huge_pages: 4096
    shielded: false
    shorthands: {a4x-maxgpu-4g-metal: [gb300-4]}

  tpu-v3-device: {generation: [v3], units_per_chip: 2}
  tpu-v3-slice:
    generation: [v3]
    units_per_chip: 2
    single_host: false
    multi_host: [4x4, 4x8, 8x8, 8x16, 16x16, 16x32, 32x32]
  tpu-v4-podslice: {generation: [v4], units_per_chip: 2, most_cubes: 64}
  tpu-v5p-slice:
    generation: [v5p]
    units_per_chip: 2
    most_cubes: 140
    shorthands: {ct5p-hightpu-4t: [v5p-4]}
  tpu-v5-lite-podslice: {generation: [v5e, v5litepod], multi_host: &flat-slices [2x4, 4x4, 4x8, 8x8, 8x16, 16x16]}
  tpu-v6e-slice: {generation: [v6e], multi_host: *flat-slices}
  tpu7x:
    generation: [tpu7x]
    units_per_chip: 2
    most_cubes: 144
    shorthands: {tpu7x-standard-4t: [tpu7x]}
