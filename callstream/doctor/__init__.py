"""Checks of a PBX and of all else that Callstream needs. They change nothing."""
