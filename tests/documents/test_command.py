"""`amt translate` on a document."""

from tests.support import amt


def test_the_command_goes_by_the_ending_and_writes_nothing_of_a_broken_file(trained, tmp_path):
    line = amt("translate", trained, stdin=b"The dog sees the cat.").stdout.strip()
    page, out = tmp_path / "a.html", tmp_path / "b.html"
    page.write_text("<p>The dog sees\nthe cat.</p>\n")
    amt("translate", trained, "-i", page, "-o", out)
    assert out.read_text() == f"<p>{line}</p>\n"
    piped = amt("translate", trained, "--as", "markdown", stdin=b"# The dog sees the cat.\r\n")
    assert piped.stdout == f"# {line}\r\n"
    assert amt("translate", trained, "-i", page, "--as", "text").stdout.count("\n") == 2
    page.write_text("<p>The dog.\n<!-- a")
    assert (
        "a.html, line 2"
        in amt("translate", trained, "-i", page, "-o", tmp_path / "c", status=2).stderr
    )
    assert not (tmp_path / "c").exists()
