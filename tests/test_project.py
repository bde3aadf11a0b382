"""The layout, the docs and the wheel."""

import ast
import os
import re
import runpy
import subprocess
import sys
import zipfile
from collections import Counter

import pytest
from typer.main import get_command

from annotated_mt.cli import app
from annotated_mt.config import KEYS
from annotated_mt.storage.migrations import RETIRED_KEYS
from tests.support import ROOT

LAYERS = ["cli", "server", "report", "run", "evaluation", "documents", "translation", "convert"]
LAYERS += ["storage", "decoding"]
LAYERS += ["training", "model", "kernels", "batching", "memory", "corpus", "lexicon"]
LAYERS += ["vocabulary", "formats"]
LAYERS += ["runtime", "host", "settings", "config", "languages", "files", "extras"]
LAYERS += ["events", "errors"]
SOURCES = [
    path
    for path in (ROOT / "annotated_mt").rglob("*.py")
    if path.parent != ROOT / "annotated_mt" or path.name[0] != "_"
]
DOCS = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_imports_point_down_and_only_the_cli_prints():
    for path in SOURCES:
        layer = path.relative_to(ROOT / "annotated_mt").parts[0].removesuffix(".py")
        allowed = (
            ["model", "kernels", "config", "errors"]
            if layer == "model"
            else LAYERS[LAYERS.index(layer) :]
        )
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("annotated_mt."):
                assert node.module.split(".")[1] in allowed, f"{path} imports {node.module}"
            if isinstance(node, ast.Call) and layer != "cli":
                assert ast.unparse(node.func) not in ("print", "sys.exit"), path


def test_no_folder_has_grown_past_twenty_files():
    sizes = Counter(path.parent for path in SOURCES if path.name != "__init__.py")
    assert max(sizes.values()) <= 20, sizes.most_common(1)


def test_the_config_reference_and_the_walkthroughs_code_are_current(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["update_docs.py", "--check"])
    runpy.run_path(ROOT / "scripts/update_docs.py", run_name="__main__")
    page = (ROOT / "docs/walkthrough.md").read_text("utf-8")
    assert page.count("<!-- code:") == page.count("-->\n```python") == page.count("```python")


def test_the_copy_task_script_learns_to_copy(capsys):
    runpy.run_path(str(ROOT / "scripts/copy_task.py"))
    assert int(re.search(r"(\d+) of 100", capsys.readouterr().out)[1]) >= 95


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_docs_link_to_what_exists_and_name_real_keys(page):
    text = re.sub(r"```python\n.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    sections = "|".join({name.partition(".")[0] for name in KEYS})
    named = re.findall(rf"[` ]((?:{sections})\.(?!py|md|safetensors|generate)[a-z_0-9]+)", text)
    assert set(named) <= {*KEYS, *RETIRED_KEYS}


def test_each_flag_and_key_that_a_message_recommends_exists():
    commands = get_command(app).commands
    flags = {
        name: {flag for p in each.params for flag in p.opts} for name, each in commands.items()
    }
    of_other_programs = {
        "--check",
        "--check-format",
        "--previous",
        "--preserve-entities",
        "--nproc-per-node",
    }
    for path in SOURCES:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in {*ast.walk(tree)} - docstrings:
            text = node.value if isinstance(node, ast.Constant) else None
            if not isinstance(text, str):
                continue
            named = set(re.findall(r"(?<= )--[a-z][a-z-]+", text)) - of_other_programs
            assert named <= set().union(*flags.values()), (path, text)
            for command, rest in re.findall(r"`amt (\w+) ([^`]*)`", text):
                assert set(re.findall(r"--[a-z-]+", rest)) <= flags[command], (path, text)
            assert set(re.findall(r"--set '?([a-z]+\.[a-z_]+)=", text)) <= {*KEYS, "section.key"}, (
                path,
                text,
            )


@pytest.mark.slow
def test_the_wheel_trains_the_demo_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("annotated_mt-*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    program = (
        "import annotated_mt as amt\n"
        "summary = amt.train('demo', out='run', settings={'training.steps': 300})\n"
        "print(amt.__file__, summary['test']['bleu']['score'], sep='\\n')"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    )
    location, bleu = output.splitlines()
    assert location.startswith(str(tmp_path / "site"))
    assert float(bleu) > 90


def test_the_script_draws_each_figure_of_the_walkthrough(trained, tmp_path, monkeypatch):
    arguments = [str(trained), "--out", str(tmp_path), "--text", "The $x^$ dog."]
    monkeypatch.setattr(sys, "argv", ["draw_walkthrough.py", *arguments])
    runpy.run_path(ROOT / "scripts/draw_walkthrough.py", run_name="__main__")
    shown = re.findall(r"figures/(\w+\.png)", (ROOT / "docs/walkthrough.md").read_text("utf-8"))
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(shown)
