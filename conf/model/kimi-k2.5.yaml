id: deepinfra/moonshotai/Kimi-K2.5
formerly: together_ai/moonshotai/Kimi-K2.5
