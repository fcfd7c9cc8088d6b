# OpenAI's Codex CLI. It plays by MCP, and calls the model `id` through the lab.
id: openai/gpt-6.2-sol
version: 0.177.4
install: npm install --global @openai/codex@$VERSION
command:
  - codex
  - exec
  - --strict-config
  - --skip-git-repo-check
  - --dangerously-bypass-approvals-and-sandbox
  - Call the lab's get_task tool, and do that task to its end. Use your shell for any analysis.
files:
  .codex/config.toml: |
    model = "$DISCOVERLAB_MODEL"
    model_provider = "lab"
    web_search = "disabled"
    check_for_update_on_startup = false
    tool_output_token_limit = 500000

    [analytics]
    enabled = false

    [features]
    apps = false
    plugins = false
    image_generation = false
    # Called from a script, a tool would show only the first 10,000 tokens of its result.
    code_mode.direct_only_tool_namespaces = ["mcp__lab"]

    [model_providers.lab]
    name = "lab"
    base_url = "$DISCOVERLAB_URL/v1"
    env_key = "OPENAI_API_KEY"
    stream_idle_timeout_ms = 86400000

    [mcp_servers.lab]
    url = "$DISCOVERLAB_URL/mcp"
    bearer_token_env_var = "DISCOVERLAB_TOKEN"
    required = true
    startup_timeout_sec = 86400
    tool_timeout_sec = 86400
