id: together_ai/moonshotai/Kimi-K2.5
