"""The start-up check: stops a doomed sweep before it begins, and names every model that is at fault."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date

from discoverlab.config.schema import ModelSpec, SweepConfig
from discoverlab.core.chat import FailedCall, Reply
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.faults import CAUSES
from discoverlab.models.endpoint import Endpoint, reply_of
from discoverlab.models.failures import RETRIED, CallFailed
from discoverlab.models.routes import Redactor, Route, explain, find_route, require_key
from discoverlab.models.throttle import Throttle

log = logging.getLogger(__name__)


def checked_routes(config: SweepConfig, models: Iterable[ModelSpec]) -> list[Route]:
    """Raises UserError for what is wrong without a call. A dry run needs no key."""
    routes = []
    problems = []
    for model in models:
        try:
            routes.append(route := find_route(model))
            if config.dry_run:
                continue
            require_key(route)
            if config.budget.usd is not None and route.price is None:
                raise UserError(
                    f"budget.usd cannot hold, as the price of '{model.name}' is unknown; give its entry "
                    "price: {input: 1.0, output: 2.0}, in dollars per million tokens."
                )
        except UserError as error:
            problems.append(str(error))
    _raise_all(problems)
    return routes


def remarks_on(config: SweepConfig, routes: Sequence[Route]) -> list[str]:
    remarks = [
        f"Note: The model '{route.spec.name}' {note}" for route in routes for note in route.settings.notes
    ]
    for route in routes:
        if route.retires and route.retires <= date.today():
            remarks.append(
                f"Warning: By litellm's table, {route.spec.id} was retired on {route.retires} (its "
                f"deprecation date); if the model '{route.spec.name}' fails, give it an id at another host."
            )
    # A sweep file may name more providers than a run uses, so this is no error.
    used = {route.provider for route in routes}
    for name in sorted(set(config.providers) - used - {"default"}) if used else ():
        remarks.append(f"providers.{name} applies to no model that is called; {suggest(name, used)}")
    return list(dict.fromkeys(remarks))


async def ping_models(
    config: SweepConfig, routes: Sequence[Route], book: Callable[[str, Reply], None]
) -> list[Route]:
    """One small call to each model. Returns the routes with what that has shown, or raises UserError."""
    redactor = Redactor(routes)
    endpoints = [Endpoint(route, config.retry.timeout, redactor) for route in routes]
    throttles = {route.provider: Throttle(config.limits(route.provider)) for route in routes}

    async def check(endpoint: Endpoint) -> str | None:
        for _ in range(2):  # one odd answer may be chance
            async with throttles[endpoint.route.provider].admit(0):
                result, paid = await endpoint.ping()
            if paid:
                book(endpoint.route.spec.name, paid)
            failed = isinstance(result, CallFailed) and result.status != 200
            if (problem := _problem(endpoint.route, result)) is None or failed:
                break
        reached = not isinstance(result, CallFailed) or result.status is not None
        endpoint.route = replace(endpoint.route, reached=reached)
        return problem

    try:
        _raise_all([problem for problem in await asyncio.gather(*map(check, endpoints)) if problem])
    finally:
        for endpoint in endpoints:  # only now, as litellm closes all its connections at once
            await endpoint.close()
    return [endpoint.route for endpoint in endpoints]


def _problem(route: Route, result: Reply | FailedCall | CallFailed) -> str | None:
    if isinstance(result, CallFailed):
        if result.kind not in RETRIED or result.status == 200:
            return str(explain(route, result))
        log.warning("%s The sweep goes on, and will try it again.", explain(route, result))
        return None
    reply = reply_of(result)
    failed = f"The model '{route.spec.name}' failed the start-up check"
    if isinstance(result, FailedCall) and (result.fault == "empty" or result.fault == "refused"):
        return f"{failed}: its reply was {result.detail}; {CAUSES[result.fault].fix}."
    if reply.truncated and not reply.text.strip():
        return f"{failed}: its reply was cut off before any text; {CAUSES['cut_off'].fix}."
    return None


def _raise_all(problems: list[str]) -> None:
    if problems:
        raise UserError("\n".join(dict.fromkeys(problems)))
