"""One trial, wherever it runs: the rollout that plays it, and its judging."""
