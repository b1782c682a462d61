"""A filter's result as one self-contained HTML page."""

from __future__ import annotations

from collections.abc import Hashable
from importlib import resources
from importlib.util import find_spec
from typing import TYPE_CHECKING

from noisefilter.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from noisefilter.summary import Summary

N_SUSPECTS = 25


def check_installed() -> None:
    if not (find_spec("jinja2") and find_spec("matplotlib")):
        raise InputError("A report needs jinja2 and matplotlib: pip install 'noisefilter[report]'.")


def render(summary: Summary, suspects: pd.DataFrame, label: Hashable, name: str = "") -> str:
    import jinja2

    from noisefilter.report.page import content

    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(source).render(content(summary, suspects, label, name))
