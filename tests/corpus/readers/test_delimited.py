import csv

import pytest

from annotated_mt import InputError
from tests.corpus.readers.writers import PAIRS, delimited
from tests.support import Events


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("header", [[], [("en", "de")]])
def test_csv_dialects(read, delimiter, quoting, header):
    assert read("csv", delimited([*header, *PAIRS], delimiter=delimiter, quoting=quoting)) == PAIRS


def test_an_ambiguous_delimiter_is_named_and_can_be_chosen(read):
    with pytest.raises(InputError, match=r"data\.delimiter"):
        read("csv", "Yes, sir;Jawohl\n")
    assert read("csv", "Yes, sir;Jawohl\n", delimiter=";") == [("Yes, sir", "Jawohl")]


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Open', "Offen"), ("b", "B"), ("c", "C")],
        [('"Open', "Offen"), ("b", "B"), ('shut"', "zu")],
        [("Open", '"Offen'), ("shut", 'zu"')],
        [('"Hello."', '"Hallo."'), ("b", "B")],
        [('a 5" disk', '"Ja", sagte er'), ('""', "B")],
    ],
)
def test_stray_quotes_in_a_tsv_are_text(read, pairs):
    assert read("tsv", "".join(f"{a}\t{b}\n" for a, b in pairs)) == pairs


def test_doubtful_tsv_quotes_are_mentioned_and_can_be_decided(read):
    text, events = '"Hello."\tHallo.\nb\tB\n', Events()
    assert read("tsv", text, report=events)[0] == ('"Hello."', "Hallo.")
    assert "data.quotes=csv" in events.warnings
    assert read("tsv", text, quotes="csv")[0] == ("Hello.", "Hallo.")


def test_a_tsv_with_another_delimiter_needs_a_header_or_the_setting(read):
    text, pairs = "Yes, sir;Ja\nNo, sir;Nein\n", [("Yes, sir", "Ja"), ("No, sir", "Nein")]
    with pytest.raises(InputError, match=r"pairs\.tsv, line 1: .*data\.delimiter"):
        read("tsv", text)
    assert read("tsv", text, delimiter=";") == read("tsv", f"en;de\n{text}") == pairs


def test_punctuation_does_not_make_pairs_of_one_column(read):
    with pytest.raises(InputError, match=r"pairs\.csv, line 1: .*--columns"):
        read("csv", "de\nEin Hund; er läuft.\nEine Katze.\n")


def test_a_tsv_with_every_text_cell_quoted_is_unquoted(read):
    assert read("tsv", '"id"\t"en"\t"de"\n1\t"Yes"\t"Ja"\n') == [("Yes", "Ja")]


def test_excel_wraps_the_tsv_cells_that_hold_commas(read):
    assert read("tsv", 'en\tde\n"Yes, sir"\tJawohl\n') == [("Yes, sir", "Jawohl")]


@pytest.mark.parametrize(("ending", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_odd_characters_stay_in_their_cell(read, ending, delimiter):
    odd = "a\rb\u2028c\x85d\fe\0f"
    assert read(ending, f"en{delimiter}de\n{odd}{delimiter}x\n") == [(odd, "x")]


def test_an_unclosed_csv_quote_is_refused_at_its_line(read):
    with pytest.raises(InputError, match=r"line 3: .*data\.quotes=text"):
        read("csv", 'en,de\na,A\n"b,B\nc,C\n')
