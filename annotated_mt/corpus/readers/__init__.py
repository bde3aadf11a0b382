"""One file for each kind of DATA, which takes sentence pairs from it."""
