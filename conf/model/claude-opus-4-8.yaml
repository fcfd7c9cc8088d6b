id: anthropic/claude-opus-4-8
