"""Judging a translation with no reference: what it lacks, and how good to expect it to be."""
