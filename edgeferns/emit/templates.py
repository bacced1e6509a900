"""The Jinja environment over templates/."""

from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from edgeferns.emit import c_text
from edgeferns.files import RESOURCES

_ENVIRONMENT = Environment(
    loader=FileSystemLoader(RESOURCES / "templates"),
    undefined=StrictUndefined,
    autoescape=select_autoescape(["html.j2"], default_for_string=False),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters.update(
    comment=c_text.comment,
    number=c_text.number,
    numbers=c_text.numbers,
    string_literal=c_text.string_literal,
)


def render(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(f"{template}.j2").render(values)
