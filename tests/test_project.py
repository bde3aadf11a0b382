"""The layout, the docs and the wheel."""

import ast
import os
import re
import subprocess
import sys
import zipfile

import pytest

from annotated_mt.config import KEYS
from tests.support import ROOT

LAYERS = ["cli", "report", "run", "evaluation", "translation", "convert", "storage", "decoding"]
LAYERS += ["training", "model", "kernels", "data"]
LAYERS += ["runtime", "settings", "config", "languages", "files", "extras", "events", "errors"]
SOURCES = [
    path
    for path in (ROOT / "annotated_mt").rglob("*.py")
    if path.parent != ROOT / "annotated_mt" or path.name[0] != "_"
]
DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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


def test_the_config_reference_is_current():
    made = subprocess.check_output(
        [sys.executable, ROOT / "scripts/config_reference.py"], text=True
    )
    assert (ROOT / "docs/config.md").read_text() == made


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_docs_link_to_what_exists_and_name_real_keys(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    sections = "|".join({name.partition(".")[0] for name in KEYS})
    named = re.findall(rf"[` ]((?:{sections})\.(?!py|md|safetensors|generate)[a-z_0-9]+)", text)
    assert set(named) <= set(KEYS)


def test_the_wheel_trains_the_demo_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("annotated_mt-*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    program = (
        "import annotated_mt as amt\n"
        "print(amt.__file__, amt.train('demo', out='run')['test']['bleu']['score'], sep='\\n')"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    )
    location, bleu = output.splitlines()
    assert location.startswith(str(tmp_path / "site"))
    assert float(bleu) > 90


def test_the_script_draws_each_figure_of_the_walkthrough(trained, tmp_path):
    script = [sys.executable, ROOT / "scripts/draw_walkthrough.py", trained, "--out", tmp_path]
    subprocess.run([*script, "--text", "The $x^$ dog."], check=True)
    shown = re.findall(r"figures/(\w+\.png)", (ROOT / "docs/walkthrough.md").read_text("utf-8"))
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(shown)
