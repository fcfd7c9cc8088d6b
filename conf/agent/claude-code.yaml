# Anthropic's Claude Code. It plays by MCP, and calls the model `id` through the lab.
id: anthropic/claude-sonnet-5-5
version: 2.1.358
install: npm install --global @anthropic-ai/claude-code@$VERSION
command:
  - claude
  - --print
  - Call the lab's get_task tool, and do that task to its end. Use your shell for any analysis.
  - --model=$DISCOVERLAB_MODEL
  - --dangerously-skip-permissions
  - --disallowed-tools=WebSearch,WebFetch
  - --mcp-config=$HOME/lab.json
  - --strict-mcp-config
env:
  IS_SANDBOX: "1"
  CLAUDE_CODE_TMPDIR: $TMPDIR
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  MAX_MCP_OUTPUT_TOKENS: "500000"
  # A call may wait for the budget, for a rate limit or for the end of an outage.
  API_TIMEOUT_MS: "86400000"
  CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS: "86400000"
  MCP_TOOL_TIMEOUT: "86400000"
  CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT: "86400000"
  # A busy machine must cut short neither its start nor a command.
  MCP_TIMEOUT: "86400000"
  MCP_CONNECT_TIMEOUT_MS: "86400000"
  CLAUDE_CODE_MCP_STARTUP_WAIT_MS: "86400000"
  BASH_DEFAULT_TIMEOUT_MS: "86400000"
  BASH_MAX_TIMEOUT_MS: "86400000"
files:
  lab.json: >-
    {"mcpServers": {"lab": {"type": "http", "url": "$DISCOVERLAB_URL/mcp",
      "headers": {"Authorization": "Bearer $DISCOVERLAB_TOKEN"}}}}
