"""The error that is shown to people."""


class CallstreamError(Exception):
    """A fault that the user can mend. The message names the cause and needs no traceback."""
