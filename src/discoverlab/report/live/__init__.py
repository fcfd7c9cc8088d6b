"""`discoverlab view`: the report, served on loopback and kept up to date."""
