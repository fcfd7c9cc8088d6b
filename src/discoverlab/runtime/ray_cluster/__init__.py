"""The Ray backend. Nothing else imports Ray, and `connection` decides its settings before it does."""
