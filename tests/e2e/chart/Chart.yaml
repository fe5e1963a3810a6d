apiVersion: v2
name: operator-stand-in
description: Uses the values of NVIDIA's charts as they do, so that the tests can see where they went.
version: 0.1.0
