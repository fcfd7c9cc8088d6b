id: deepseek/deepseek-v4-pro
