"""The operator's API and page: reads projections, publishes commands."""
