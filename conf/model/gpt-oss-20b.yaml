id: together_ai/openai/gpt-oss-20b
