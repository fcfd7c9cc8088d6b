# opencode. It plays by MCP, and calls the model `id` through the lab, in the format of that model's provider.
id: anthropic/claude-sonnet-5-5
version: 1.19.5
install: npm install --global opencode-ai@$VERSION
command:
  - opencode
  - run
  - Call the lab's get_task tool, and do that task to its end. Use your shell for any analysis.
env:
  OPENCODE_DISABLE_AUTOUPDATE: "true"
  OPENCODE_DISABLE_MODELS_FETCH: "true"
  OPENCODE_DISABLE_DEFAULT_PLUGINS: "true"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "true"
  OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS: "86400000"
  BASH_ENV: $HOME/outlive.sh
files:
  # If its shell dies by a signal, opencode waits for the time-out. With this trap, bash ends with a status
  # when it is told to stop, and outlives its last command, which it would otherwise become.
  outlive.sh: trap 'exit 143' TERM
  .config/opencode/opencode.json: >-
    {"model": "$DISCOVERLAB_PROVIDER/$DISCOVERLAB_MODEL", "share": "disabled", "snapshot": false,
     "permission": {"*": "allow", "webfetch": "deny", "websearch": "deny", "question": "deny"},
     "agent": {"title": {"disable": true}},
     "tool_output": {"max_lines": 20000, "max_bytes": 2000000},
     "enabled_providers": ["$DISCOVERLAB_PROVIDER"],
     "provider": {"$DISCOVERLAB_PROVIDER": {"models": {"$DISCOVERLAB_MODEL": {}},
       "options": {"baseURL": "$DISCOVERLAB_URL/v1", "apiKey": "$DISCOVERLAB_TOKEN", "timeout": false}}},
     "mcp": {"lab": {"type": "remote", "url": "$DISCOVERLAB_URL/mcp", "oauth": false, "timeout": 86400000,
       "headers": {"Authorization": "Bearer $DISCOVERLAB_TOKEN"}}}}
