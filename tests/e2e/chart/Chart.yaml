apiVersion: v2
name: operator-stand-in
description: Uses the GPU operator's values as its chart does, so that the tests can see where they went.
version: 0.1.0
