"""HTML pages and snippets, and the HTML within Markdown."""
