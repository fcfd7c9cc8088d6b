id: deepinfra/openai/gpt-oss-120b
formerly: together_ai/openai/gpt-oss-120b
reasons: true
