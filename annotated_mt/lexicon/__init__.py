"""Which words translate which, estimated from the corpus."""
