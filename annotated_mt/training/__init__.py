"""Section 5 of the paper: the loop, the loss, the schedule. Start at `loop.py`."""
