"""Measuring the framework, apart from the speed of any speech model."""
