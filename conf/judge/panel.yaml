# One judge, whose score is the median of three makers' models.
panel: [claude-opus-4-7, gpt-5.5, qwen3.5-397b]
