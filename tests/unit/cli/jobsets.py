"""The parts of a printed JobSet."""


def job_spec(jobset):
    return jobset["spec"]["replicatedJobs"][0]["template"]["spec"]


def pod(jobset):
    return job_spec(jobset)["template"]["spec"]


def container(jobset):
    return pod(jobset)["containers"][0]


def google(mapping):
    return {key.removeprefix("cloud.google.com/"): value for key, value in mapping.items()}
