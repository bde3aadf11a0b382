import bz2
import codecs
import gzip
import io
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt import InputError
from annotated_mt.formats.limits import MAX_TEXT
from annotated_mt.formats.text import decode, read_lines, split_lines
from tests.support import Events

LINES = ["Grüße aus Köln.", "", "两 只 猫 😀", "the end"]


def lines_of(tmp_path, content, encoding="", report=None):
    (tmp_path / "text").write_bytes(content)
    return list(read_lines(tmp_path / "text", encoding, report or Events()))


def pipe(chunks):
    """A stream that delivers one chunk for each read."""

    class Pipe(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            chunk = next(chunks, b"")
            buffer[: len(chunk)] = chunk
            return len(chunk)

    return io.BufferedReader(Pipe())


@pytest.mark.parametrize(
    "codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("last_end", [True, False])
def test_encodings_and_line_ends_give_the_same_lines(tmp_path, codec, end, last_end):
    assert lines_of(tmp_path, (end.join(LINES) + end * last_end).encode(codec)) == LINES


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_compression_is_undone_and_damage_is_named(tmp_path, library):
    packed = library.compress("\n".join(LINES).encode())
    assert lines_of(tmp_path, packed) == LINES
    with pytest.raises(InputError, match="text is damaged"):
        lines_of(tmp_path, packed[:-12])


@pytest.mark.parametrize("character", "\r\u2028\u2029\x85\f\v\0\x1c")
def test_only_line_feeds_end_lines(tmp_path, character):
    lines = [f"a{character}b", "c"]
    assert lines_of(tmp_path, "\n".join(lines).encode()) == lines


@given(
    lines=st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n"))),
    codec=st.sampled_from(["utf-8-sig", "utf-16"]),
    size=st.integers(1, 9),
)
def test_lines_survive_any_cut_into_chunks(lines, codec, size):
    content = "".join(f"x{line}\r\n" for line in lines).encode(codec)
    chunks = (content[start : start + size] for start in range(0, len(content), size))
    read = split_lines(decode(pipe(chunks), "text", "", Events()), "text")
    assert list(read) == [f"x{line}" for line in lines]


@pytest.mark.parametrize("good_lines", [0, 2, 30_000])
def test_other_encodings_are_refused_by_line_until_named(tmp_path, good_lines):
    content = b"plain\n" * good_lines + "Grüße – café\n".encode("cp1252")
    with pytest.raises(InputError, match=rf"text, line {good_lines + 1:,}: .*--encoding"):
        lines_of(tmp_path, content)
    assert lines_of(tmp_path, content, "cp1252")[-1] == "Grüße – café"


def test_a_named_encoding_does_not_garble_a_utf8_file(tmp_path):
    events = Events()
    content = b"plain\n" * 30_000 + "Grüße\n".encode()
    assert lines_of(tmp_path, content, "latin-1", events)[-1] == "Grüße"
    assert "is UTF-8" in events.warnings


@pytest.mark.parametrize(
    ("codec", "encoding"),
    [("utf-8", ""), ("utf-16", ""), ("cp1252", "cp1252"), ("utf-8", "cp1252")],
)
def test_a_pipes_line_is_passed_on_before_the_next_arrives(codec, encoding):
    lines, encoder = ["plain", "", "Grüße", "café"], codecs.getincrementalencoder(codec)()
    sent = []
    chunks = (sent.append(line) or encoder.encode(line + "\n") for line in lines)
    for line in split_lines(decode(pipe(chunks), "text", encoding, Events()), "text"):
        assert line == sent[-1]
    assert sent == lines


@pytest.mark.parametrize(
    ("codec", "encoding"), [("iso2022_jp",) * 2, ("shift_jis",) * 2, ("utf-16-be", "utf-16")]
)
def test_a_named_encoding_is_used_after_plain_text(tmp_path, codec, encoding):
    lines = ["plain"] * 30_000 + ["二匹の猫"] * 30_000
    assert lines_of(tmp_path, "\n".join(lines).encode(codec), encoding) == lines


def test_a_stray_byte_does_not_get_a_utf8_file_garbled(tmp_path):
    with pytest.raises(InputError, match="line 1,001: this is not UTF-8"):
        lines_of(tmp_path, "Grüße\n".encode() * 1000 + b"caf\xe9\n", "cp1252")


def test_unmarked_utf16_is_told_by_its_start(tmp_path):
    lines = ["plain"] * 400 + ["Две кошки бегут"] * 3000
    assert lines_of(tmp_path, "\n".join(lines).encode("utf-16-le")) == lines


@pytest.mark.parametrize("name", ["klingon", "zip", "rot13", "idna"])
def test_an_unknown_encoding_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="no encoding"):
        lines_of(tmp_path, b"text", name)


def test_an_endless_line_is_refused_without_reading_it_all():
    def endless():
        yield "first\n"
        while True:
            yield "x" * 100_000

    with pytest.raises(InputError, match=f"line 2: .*{MAX_TEXT:,} characters"):
        list(split_lines(endless(), "text"))


def test_a_large_file_with_cr_line_ends_is_not_one_long_line(tmp_path):
    assert lines_of(tmp_path, b"ten chars\r" * 150_000) == ["ten chars"] * 150_000
