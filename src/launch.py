"""python -m launch: runs a sweep."""
