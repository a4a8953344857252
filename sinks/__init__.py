"""Topics into the outside world: PostgreSQL, Redis, Asterisk, tools and alerts."""
