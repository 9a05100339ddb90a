"""The sign-in page, in the browser's language where `locales/` has it."""

import json
import re
from importlib.resources import files

from jinja2 import Template

from tokendial.servers.demo import Demo
from tokendial.servers.middleware.accounts import Accounts

_HERE = files("tokendial.servers.middleware")
_FORM: Template = Template((_HERE / "static" / "signin.html").read_text("utf-8"), autoescape=True)
_STYLE = (_HERE / "static" / "signin.css").read_text("utf-8")  # files need a sign-in too
_WORDS: dict[str, dict[str, str]] = {
    file.name.removesuffix(".json"): json.loads(file.read_text("utf-8"))
    for file in (_HERE / "locales").iterdir()
}


def render_form(
    demo: Demo, accounts: Accounts, *, languages: str, root: str, back: str, error: str
) -> str:
    """`languages` is the Accept-Language header. Like the page, this goes by the first of them."""
    wanted = re.split("[-,;]", languages, maxsplit=1)[0].strip().lower()
    words = _WORDS.get(wanted, {})
    return _FORM.render(
        t=lambda english: words.get(english, english),
        language=wanted if words else "en",
        title=demo.title,
        head_tags=Demo(demo.title).head_tags(),  # the description is for those who get in
        style=_STYLE,
        accounts=accounts,
        root=root,
        back=back,
        error=error,
    )
