id: together_ai/openai/gpt-oss-120b
