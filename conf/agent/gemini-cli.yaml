# Google's Gemini CLI. It plays by MCP, and calls the model `id` through the lab.
id: gemini/gemini-3.1-pro-preview
version: 0.72.0
install: npm install --global @google/gemini-cli@$VERSION
command:
  - gemini
  - --model=$DISCOVERLAB_MODEL
  - --approval-mode=yolo
  - --prompt
  - Call the lab's get_task tool, and do that task to its end. Use your shell for any analysis.
env:
  GEMINI_CLI_NO_RELAUNCH: "true"
files:
  .gemini/settings.json: >-
    {"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
     "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
     "privacy": {"usageStatisticsEnabled": false},
     "model": {"requestTimeoutMs": 86400000},
     "tools": {"exclude": ["google_web_search", "web_fetch"], "truncateToolOutputThreshold": 2000000,
       "shell": {"inactivityTimeout": 86400}},
     "mcpServers": {"lab": {"httpUrl": "$DISCOVERLAB_URL/mcp", "trust": true, "timeout": 86400000,
       "headers": {"Authorization": "Bearer $DISCOVERLAB_TOKEN", "Lab-Words-First": "true"}}}}
