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

LINES = ["Grüße aus Köln.", "", "两 只 猫 😀", "the end"]


def lines_of(tmp_path, content, encoding=""):
    (tmp_path / "text").write_bytes(content)
    return list(read_lines(tmp_path / "text", encoding))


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


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("last_end", [True, False])
def test_encodings_and_line_ends_give_the_same_lines(tmp_path, codec, end, last_end):
    assert lines_of(tmp_path, (end.join(LINES) + end * last_end).encode(codec)) == LINES


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_compression_is_undone_and_damage_is_named(tmp_path, library):
    packed = library.compress("\n".join(LINES).encode())
    assert lines_of(tmp_path, packed) == LINES
    with pytest.raises(InputError, match=r"text .*download it again"):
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
    read = split_lines(decode(pipe(chunks), "text", ""), "text")
    assert list(read) == [f"x{line}" for line in lines]


@pytest.mark.parametrize("good_lines", [0, 2, 30_000])
def test_other_encodings_are_refused_by_line_until_named(tmp_path, good_lines):
    content = b"plain\n" * good_lines + "Grüße – café\n".encode("cp1252")
    with pytest.raises(InputError, match=rf"text, line {good_lines + 1:,}: .*--encoding"):
        lines_of(tmp_path, content)
    assert lines_of(tmp_path, content, "cp1252")[-1] == "Grüße – café"


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "gb18030"])
def test_a_named_encoding_does_not_garble_a_utf8_file(tmp_path, encoding):
    content = b"plain\n" * 30_000 + "Grüße\n".encode()
    with pytest.raises(InputError, match=r"text .*--encoding utf-8"):
        lines_of(tmp_path, content, encoding)
    assert lines_of(tmp_path, content, "utf-8")[-1] == "Grüße"


@pytest.mark.parametrize(
    ("codec", "encoding"),
    [("utf-8", ""), ("utf-16", ""), ("cp1252", "cp1252")],
)
def test_a_pipes_line_is_passed_on_before_the_next_arrives(codec, encoding):
    lines, encoder = ["plain", "", "Grüße", "café"], codecs.getincrementalencoder(codec)()
    sent = []
    chunks = (sent.append(line) or encoder.encode(line + "\n") for line in lines)
    for line in split_lines(decode(pipe(chunks), "text", encoding), "text"):
        assert line == sent[-1]
    assert sent == lines


@pytest.mark.parametrize("codec", ["iso2022_jp", "shift_jis", "gb18030"])
def test_a_named_encoding_is_used_after_plain_text(tmp_path, codec):
    lines = ["plain"] * 30_000 + ["二匹の猫"] * 30_000
    assert lines_of(tmp_path, "\n".join(lines).encode(codec), codec) == lines


def test_a_stray_byte_does_not_get_a_utf8_file_garbled(tmp_path):
    content = "Grüße\n".encode() * 1000 + b"caf\xe9\n"
    with pytest.raises(InputError, match="--encoding utf-8"):
        lines_of(tmp_path, content, "cp1252")
    with pytest.raises(InputError, match="text, line 1,001: "):
        lines_of(tmp_path, content, "utf-8")


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "lines", [["Only ASCII."], ["Only", "ASCII"], ["Две кошки"], ["Две", "кошки"], ["猫", "狗"]]
)
def test_utf16_without_a_mark_is_refused_until_named(tmp_path, codec, end, lines):
    content = end.join(lines).encode(codec)
    for encoding in ("", "cp1252", "utf-16"):
        with pytest.raises(InputError, match=f"text .*--encoding {codec}"):
            lines_of(tmp_path, content, encoding)
    assert lines_of(tmp_path, content, codec) == lines


def test_a_nul_at_a_lines_end_is_text_once_utf8_is_named(tmp_path):
    with pytest.raises(InputError, match="--encoding utf-8"):
        lines_of(tmp_path, b"a\0\nb\n")
    assert lines_of(tmp_path, b"a\0\nb\n", "UTF8") == ["a\0", "b"]


@pytest.mark.parametrize("name", ["klingon", "zip", "rot13", "idna"])
def test_an_unknown_encoding_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}.*cp1252"):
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
