"""The CPU and the GPU, as JAX offers them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import jax

Device = Any
Item = TypeVar("Item")
Result = TypeVar("Result")
_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
_DISPATCH = "jax_cpu_enable_async_dispatch"
_starting = threading.Lock()


@cache
def _start() -> None:
    """Starts JAX, unless the user has. Both settings are read only now, and are put back.

    JAX would claim three quarters of a GPU's memory, which a trainer needs. And it would hand each CPU
    program to threads of its own, where short ones wait for long ones.
    """
    with _starting:
        ours, dispatch = _PREALLOCATE not in os.environ, jax.config.values[_DISPATCH]
        os.environ.setdefault(_PREALLOCATE, "false")
        jax.config.update(_DISPATCH, False)
        try:
            jax.local_devices()
        finally:
            jax.config.update(_DISPATCH, dispatch)
            if ours:
                del os.environ[_PREALLOCATE]


@cache
def cpu() -> Device:
    """Or the default device, if JAX_PLATFORMS leaves the CPU out."""
    _start()
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]


@cache
def gpu() -> Device | None:
    return None if gpu_problem() else jax.local_devices(backend="gpu")[0]


@cache
def gpu_problem() -> str | None:
    """Why JAX cannot compute on a GPU here, or None if it can."""
    try:
        _start()
        device = jax.local_devices(backend="gpu")[0]
        (jax.device_put(1.0, device) + 1).block_until_ready()  # a broken driver may show only now
    except RuntimeError as error:
        return str(error).strip().splitlines()[0]
    return None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """The results, in any order. The caller works too, so a busy machine is no slower for the helpers."""
    waiting, results = deque(items), []

    def work_off() -> None:
        while True:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            results.append(work(item))

    helpers = [_helpers(os.getpid()).submit(work_off) for _ in range(min(threads, len(items)) - 1)]
    try:
        work_off()
    finally:
        waiting.clear()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "discoverlab-blocks")
