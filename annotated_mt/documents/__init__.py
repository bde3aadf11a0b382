"""Whole documents: one folder for each format takes the text out, and puts the translation back."""
