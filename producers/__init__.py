"""The outside world into topics: AMI events and imported captures."""
