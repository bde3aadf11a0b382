"""The pages of `amt eval` and `amt inspect`, and what they show of a model."""
