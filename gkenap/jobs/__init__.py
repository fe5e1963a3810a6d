"""The job helper: build, check, submit and follow jobs."""
