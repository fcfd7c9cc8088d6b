id: gemini/gemini-3.8-flash
