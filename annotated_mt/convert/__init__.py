"""Other libraries' models, in and out: one file for each."""
