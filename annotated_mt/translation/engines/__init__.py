"""The engines that run a search: torch and CTranslate2. Start at `engine.py`."""
