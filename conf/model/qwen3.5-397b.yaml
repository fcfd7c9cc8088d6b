id: deepinfra/Qwen/Qwen3.5-397B-A17B
formerly: together_ai/Qwen/Qwen3.5-397B-A17B
