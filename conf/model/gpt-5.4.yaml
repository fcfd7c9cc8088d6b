id: openai/gpt-5.4
