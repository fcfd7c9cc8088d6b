id: deepseek/deepseek-v4-flash
