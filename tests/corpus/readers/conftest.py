import pytest

from tests.support import read_pairs


@pytest.fixture
def read(tmp_path):
    """A function that saves a text under an ending, and reads its pairs."""

    def read(ending, text, codec="utf-8", **settings):
        (tmp_path / f"pairs.{ending}").write_bytes(text.encode(codec))
        return read_pairs(tmp_path / f"pairs.{ending}", **settings)

    return read
