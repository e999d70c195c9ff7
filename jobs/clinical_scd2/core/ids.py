"""Makes the ids of commits, batches and runs."""

import uuid


def new_id() -> str:
    return uuid.uuid4().hex[:16]
