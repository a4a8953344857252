"""The session processor: each call's state and each queue's figures, on Faust."""
