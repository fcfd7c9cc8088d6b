id: deepinfra/openai/gpt-oss-20b
formerly: together_ai/openai/gpt-oss-20b
reasons: true
