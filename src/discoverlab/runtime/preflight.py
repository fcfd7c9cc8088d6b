"""Checks that stop a doomed sweep before Ray starts."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace

from discoverlab.config.schema import ModelSpec, Retry, SweepConfig, with_members
from discoverlab.core.benchmark import Benchmark
from discoverlab.core.chat import Message
from discoverlab.core.errors import UserError, suggest
from discoverlab.models.failures import RETRIED, CallFailed
from discoverlab.models.gateway import Gateway
from discoverlab.models.routes import Route, credentials, find_route, require_key
from discoverlab.runtime.journal import Journal

PING = [Message("user", "Reply with the word OK.")]
PING_TOKENS = 16
PING_SECONDS = 20.0


def language_models(config: SweepConfig) -> list[ModelSpec]:
    judges = [judge.model for judge in with_members(config.judges)]
    return [model for model in (*config.models, *judges, *config.asides.values()) if model and model.id]


def checked_routes(config: SweepConfig, models: Iterable[ModelSpec]) -> list[Route]:
    routes = [find_route(model) for model in models]
    for route in routes:
        require_key(route)
        if config.budget.usd is not None and route.price is None:
            raise UserError(
                f"budget.usd cannot hold, as the price of '{route.spec.name}' is unknown; give its entry "
                "price: {input: 1.0, output: 2.0}, in dollars per million tokens."
            )
    return routes


def unused_limits(config: SweepConfig, routes: Sequence[Route]) -> list[str]:
    """Warnings about limits that apply to no model. A sweep file may name more providers than a run uses."""
    used = {route.provider for route in routes}
    names = sorted(set(config.providers) - used - {"default"}) if used else []
    return [f"providers.{name} applies to no model that is called; {suggest(name, used)}" for name in names]


def may_run_unisolated(config: SweepConfig, benchmark: Benchmark) -> bool:
    """Refuses a model's code where it cannot be isolated. The built-in agents' code is our own."""
    if config.sandbox.allow_unisolated or all(
        model.agent in benchmark.agents.values() for model in config.models
    ):
        return True
    from discoverlab.sandbox import isolation_problem

    if problem := isolation_problem():
        raise UserError(
            f"A model's code cannot be isolated here ({problem}); use Linux with Landlock, or accept the "
            "risk with sandbox.allow_unisolated=true."
        )
    return False


async def ping_models(routes: Sequence[Route], journal: Journal, warn: Callable[[str], None]) -> None:
    """One cheap call to each model. A wrong key or name stops the sweep; a busy provider does not."""
    config = journal.store.config
    retry = Retry(attempts=1, timeout=min(PING_SECONDS, config.retry.timeout))

    async def ping_provider(provider: str) -> list[str]:
        cheap = [_cheap(route) for route in routes if route.provider == provider]
        gateway = Gateway(cheap, credentials(cheap), config.limits(provider), retry)
        try:
            return [
                problem for problem in await asyncio.gather(*(ping(gateway, r) for r in cheap)) if problem
            ]
        finally:
            await gateway.close()

    async def ping(gateway: Gateway, route: Route) -> str | None:
        try:
            reply = await gateway.complete(route.spec.route_id, route.spec.route_id, PING)
        except CallFailed as failure:
            # Some reasoning models refuse so small a token cap, which shows that key and name are right.
            if failure.kind in RETRIED:
                warn(f"{failure} The sweep goes on, and will try it again.")
            elif not (failure.kind == "rejected" and "token" in failure.message.lower()):
                return str(failure)
        else:
            journal.record_check({"event": "check", "name": route.spec.name, **asdict(reply)})
        return None

    for problems in await asyncio.gather(*map(ping_provider, {route.provider for route in routes})):
        if problems:
            raise UserError(problems[0])


def _cheap(route: Route) -> Route:
    return replace(
        route, spec=route.spec.model_copy(update={"max_tokens": PING_TOKENS, "reasoning_effort": None})
    )
