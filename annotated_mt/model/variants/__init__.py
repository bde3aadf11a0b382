"""The well-known changes to the Transformer, one to a file. `build.py` puts them in."""
