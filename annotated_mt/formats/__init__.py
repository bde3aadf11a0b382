"""One parser for each file format. `corpus/` and `documents/` both read files through these."""
