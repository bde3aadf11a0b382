"""Markdown, with the dialects of the common generators of documentation."""
