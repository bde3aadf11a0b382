"""Training. Start reading at `train.py`, and then `loop.py`."""
