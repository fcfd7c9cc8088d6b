# The opencode CLI (npm install --global opencode-ai). It plays by MCP, and calls the model `id` through the lab.
id: anthropic/claude-sonnet-4-6
command:
  - opencode
  - run
  - Call the lab's get_task tool, and do that task to its end. Use your shell for any analysis.
env:
  OPENCODE_DISABLE_AUTOUPDATE: "true"
  OPENCODE_DISABLE_MODELS_FETCH: "true"
  OPENCODE_DISABLE_DEFAULT_PLUGINS: "true"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "true"
  OPENCODE_CONFIG_CONTENT: >-
    {"model": "lab/model", "share": "disabled", "snapshot": false,
     "permission": {"*": "allow", "webfetch": "deny", "websearch": "deny", "question": "deny"},
     "agent": {"title": {"disable": true}},
     "provider": {"lab": {"npm": "@ai-sdk/openai-compatible", "models": {"model": {}},
       "options": {"baseURL": "{env:OPENAI_BASE_URL}", "apiKey": "{env:OPENAI_API_KEY}", "timeout": false}}},
     "mcp": {"lab": {"type": "remote", "url": "{env:DISCOVERLAB_URL}/mcp", "oauth": false, "timeout": 600000,
       "headers": {"Authorization": "Bearer {env:DISCOVERLAB_TOKEN}"}}}}
