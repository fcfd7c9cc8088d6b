"""Shows results in the terminal, in W&B, as a page and as files for a paper. Knows no benchmark by name."""
