"""The load benchmark: scripted callers in real time, measured in the audio."""
