"""The fast networks between a job's machines: which it gets, and what its Pods carry for them."""
