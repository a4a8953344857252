"""What the services share: records, topics, connections and settings."""
