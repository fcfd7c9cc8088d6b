import asyncio
import itertools
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

from discoverlab.config.schema import Limits
from discoverlab.models.failures import classify
from discoverlab.models.throttle import Throttle


def start_times(throttle, tokens):
    async def call(count):
        async with throttle.admit(count) as ticket:
            return ticket.started

    async def all_calls():
        return await asyncio.gather(*map(call, tokens))

    return asyncio.run(all_calls())


def test_requests_are_spaced_over_the_minute():
    times = start_times(Throttle(Limits(requests_per_minute=10), minute=0.5), [1] * 5)
    assert min(b - a for a, b in itertools.pairwise(times)) >= 0.05 - 1e-9


def test_no_minute_holds_more_than_its_tokens():
    times = start_times(Throttle(Limits(tokens_per_minute=100), minute=0.2), [40] * 6)
    assert min(times[n + 2] - times[n] for n in range(4)) >= 0.2 - 1e-9


def test_a_call_larger_than_the_limit_goes_alone():
    first, second = start_times(Throttle(Limits(tokens_per_minute=100), minute=0.1), [500, 500])
    assert second - first >= 0.1 - 1e-9


def test_one_overload_halves_concurrency_once_and_success_restores_it():
    throttle = Throttle(Limits(concurrency=8))

    async def overload():
        async with throttle.admit(1) as first, throttle.admit(1) as second:
            throttle.throttled(first, None)
            throttle.throttled(second, None)

    asyncio.run(overload())
    assert throttle.concurrency == 4
    for _ in range(40):
        throttle.succeeded()
    assert throttle.concurrency == 8


def test_retry_after_is_read_in_each_form():
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=1000), usegmt=True)
    assert 900 < classify(429, "", {"Retry-After": later}).retry_after <= 1000
    assert classify(429, "", {"retry-after-ms": "250"}).retry_after == 0.25
    assert classify(429, "", {"Retry-After": "soon"}).retry_after is None


def test_a_trial_under_way_goes_before_a_new_one():
    throttle, order = Throttle(Limits(concurrency=1)), []

    async def call(name, opening):
        async with throttle.admit(1, opening):
            order.append(name)
            await asyncio.sleep(0)

    async def all_calls():
        await asyncio.gather(call("first", True), call("new", True), call("later", False))

    asyncio.run(all_calls())
    assert order == ["first", "later", "new"]
