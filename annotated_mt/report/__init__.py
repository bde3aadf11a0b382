"""The pages of `amt eval` and `amt inspect`, what they show of a model, and the review queue."""
