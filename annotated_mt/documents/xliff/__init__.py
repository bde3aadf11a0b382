"""XLIFF 1.2 and 2, in which translation tools hand out their jobs."""
