"""Writing an HTML page as one file that needs no network.

A user's text reaches the page only through Jinja's escaping, or as JSON that our scripts put into
text nodes, so it is never read as markup.
"""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2

from annotated_mt.files import write_bytes

TEMPLATES = Path(__file__).parent / "templates"


def write_page(path: Path, name: str, **values: Any) -> None:
    """Fill `templates/NAME.html` with `values`, and write it with `base.js` and `NAME.js` inside.

    The page's content security policy holds the hash of those scripts, so no other can run.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    script = "".join((TEMPLATES / file).read_text("utf-8") for file in ("base.js", f"{name}.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template(f"{name}.html").render(values, script=script, digest=digest)
    write_bytes(path, page.encode(errors="backslashreplace"))
