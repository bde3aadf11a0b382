"""A page is one file that needs no network. Users' text reaches it only through Jinja's
escaping, or as JSON that scripts put into `textContent`."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2

from annotated_mt.files import write_bytes

TEMPLATES = Path(__file__).parent / "templates"


def write_page(path: Path, name: str, **values: Any) -> None:
    """Fill `templates/NAME.html`. The page's policy lets no script run but `NAME.js`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    script = "".join((TEMPLATES / f"{each}.js").read_text("utf-8") for each in ("page", name))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template(f"{name}.html").render(values, script=script, digest=digest)
    write_bytes(path, page.encode(errors="backslashreplace"))
