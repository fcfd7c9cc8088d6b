"""Shows that a world is a fair test: the right law passes, and laws that miss its point fail.

`variants` lists those laws, and `candidates` and `cases` choose held-out cases that tell them apart.
`benches` measures their errors, and `checks` holds these to the protocol's limits.
"""
