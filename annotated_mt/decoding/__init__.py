"""Section 6.1 of the paper: search, on tensors. Start at `greedy.py`."""
