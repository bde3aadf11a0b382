"""A run that release 0.1.0 began goes on with the pairs that it began with.

That release dropped every copy, took any region of a language, joined the words around a TMX
code, and read any two files line by line.
"""

from annotated_mt.config import Config, DataConfig

# The keys of [cleaning] that such a run lacks, with the values that give its behaviour.
LEGACY_CLEANING = {"short_copies": 0, "legacy_reading": True}


class LegacyReading(DataConfig):
    """Readers see only `[data]`. This type tells them that `cleaning.legacy_reading` is set."""


def reading_settings(config: Config) -> DataConfig:
    if config.cleaning.legacy_reading:
        return LegacyReading.parse(config.data.model_dump())
    return config.data
