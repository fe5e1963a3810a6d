"""NAP's way of saying no."""


class Refusal(Exception):
    """NAP will make no pool. The text starts with the message id of GKE's autoscaler log."""

    def __init__(self, message_id: str, detail: str = "") -> None:
        super().__init__(f"no.scale.up.{message_id}" + (f": {detail}" if detail else ""))
