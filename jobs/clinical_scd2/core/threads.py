"""Lets the stages of a stream work at the same time, where their libraries release Python's lock."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
_ITEMS_AHEAD = 3


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield `items`, none of which may be None, while another thread makes the next few. Its errors arrive in turn."""
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, items, None) for _ in range(_ITEMS_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
    finally:
        thread.shutdown(wait=False, cancel_futures=True)
