"""What a run does after its last step, on the validation pairs. Start at `summary.py`."""
