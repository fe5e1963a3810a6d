"""Waits for Kueue and JobSet to be at work again."""

from datetime import UTC, datetime


def await_leaders(box):
    """Returns once both controllers are ready and have renewed their leases.

    A controller exits when the API server has been away for 10 s, and its successor is ready 15 s before it may lead.
    """
    since = datetime.now(UTC)

    def leads(addon):
        found = box.get("pods,leases", "-n", f"{addon}-system")["items"]
        leases = [each["spec"] for each in found if each["kind"] == "Lease"]
        containers = [one for each in found for one in each.get("status", {}).get("containerStatuses", ())]
        renewed = any(one.get("holderIdentity") and datetime.fromisoformat(one["renewTime"]) > since for one in leases)
        return renewed and [container["ready"] for container in containers] == [True]

    box.until(lambda: leads("kueue") and leads("jobset"), 120, "Kueue and JobSet to lead")
