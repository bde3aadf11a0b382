"""Whole documents: one file for each format takes the text out, and puts the translation back."""
