"""report.html. Python packs the data; the scripts in assets/ draw it, and only ever as text."""
