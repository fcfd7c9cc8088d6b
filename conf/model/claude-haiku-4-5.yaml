id: anthropic/claude-haiku-4-5
