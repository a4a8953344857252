"""Turn-taking: who has the floor, as a state machine with no I/O and time as an input.

Start with `table.py`. Its rows pair a cue (`cues.py`) with a move (`moves.py`), and both work on
the `Floor`, whose parts each follow one thing: the caller's speech, the keypad, the open turn,
the tools, the playback and the records. `machine.py` runs the table.
"""
