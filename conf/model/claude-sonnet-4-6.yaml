id: anthropic/claude-sonnet-4-6
