"""Models for other runtimes: one file for each target."""
