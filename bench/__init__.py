"""`make bench`: each figure beside its baseline, in one run. docs/performance.md has the method and the results."""
