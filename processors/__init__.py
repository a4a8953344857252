"""Topics into topics: routing, session state, the orchestrator and summaries."""
