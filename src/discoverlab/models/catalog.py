"""Prices and providers from the table that ships with litellm, read without its slow import."""

import importlib.util
import json
from functools import cache
from pathlib import Path
from typing import Any

from discoverlab.config.schema import Price


@cache
def _table() -> dict[str, dict[str, Any]]:
    spec = importlib.util.find_spec("litellm")
    assert spec is not None and spec.origin is not None
    return json.loads(Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes())


def listed_provider(model_id: str) -> str | None:
    """The provider that a listed model belongs to, or that an id's prefix names."""
    prefix, slash, _ = model_id.partition("/")
    if slash:
        known = any(entry.get("litellm_provider") == prefix for entry in _table().values())
        return prefix if known else None
    return _table().get(model_id, {}).get("litellm_provider")


def listed_price(model_id: str) -> Price | None:
    prefix, _, bare = model_id.partition("/")
    entry = _table().get(model_id)
    if entry is None and _table().get(bare, {}).get("litellm_provider") == prefix:
        entry = _table()[bare]
    if entry is None or "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    cached = entry.get("cache_read_input_token_cost")
    return Price(
        input=entry["input_cost_per_token"] * 1e6,
        output=entry["output_cost_per_token"] * 1e6,
        cached_input=None if cached is None else cached * 1e6,
    )


def cost_usd(price: Price, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
    cached_price = price.input if price.cached_input is None else price.cached_input
    fresh = max(input_tokens - cached_tokens, 0)
    return (fresh * price.input + cached_tokens * cached_price + output_tokens * price.output) / 1e6
