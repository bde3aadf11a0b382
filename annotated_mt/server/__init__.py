"""`amt serve`: LibreTranslate's API, over HTTP. Start at `routes.py`."""
