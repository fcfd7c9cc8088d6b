"""A cache for work that is too slow for two threads to do side by side."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Any, TypeVar

T = TypeVar("T")


def shared_cache(size: int) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Like `lru_cache`, but threads that ask for the same thing at once wait for the first one's result."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        finding = threading.Lock()

        @lru_cache(maxsize=size)
        def entry(*arguments: Hashable) -> tuple[threading.Lock, list[T]]:
            return threading.Lock(), []

        @wraps(function)
        def cached(*arguments: Any) -> T:
            with finding:
                working, result = entry(*arguments)
            with working:
                if not result:
                    result.append(function(*arguments))
            return result[0]

        cached.cache_clear = entry.cache_clear  # type: ignore[attr-defined]
        return cached

    return decorate
