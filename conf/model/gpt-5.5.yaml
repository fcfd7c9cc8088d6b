id: openai/gpt-5.5
