apiVersion: v2
name: nvidia-dra-driver-gpu
description: Stands in for NVIDIA's chart. It has the same API, and reads the values that place its Pods.
version: 0.1.0
