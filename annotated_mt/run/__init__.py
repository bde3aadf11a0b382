"""A run's life: plan, prepare, resume, validate, diagnose, record. Start at `train.py`."""
