"""Calls to language models: clients, retries, rate limits, context and cost."""
