"""Where scenarios come from: the paper, a seeded generator, and users' files."""
