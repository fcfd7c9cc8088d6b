id: anthropic/claude-fable-5
