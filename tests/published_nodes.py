"""Allocatable millicores and KiB, as real GKE nodes have reported them."""

PUBLISHED = {
    "e2-small": (940, 1397472),
    "n1-standard-4": (3920, 12699980),
    "n2-standard-4": (3920, 13591652),
    "a2-highgpu-1g": (11900, 80403000),
    "a3-highgpu-8g": (207410, 1885812064),
    "tpu7x-standard-4t": (223370, 963544096),
}
