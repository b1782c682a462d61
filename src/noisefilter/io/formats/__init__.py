"""File formats. An input's format is told by its content, and an output's by its extension."""

from __future__ import annotations

import codecs
import io
import re
from dataclasses import replace

from noisefilter.errors import InputError
from noisefilter.io.columns import ReadOptions
from noisefilter.io.formats.arff import Arff
from noisefilter.io.formats.jsonl import JsonLines
from noisefilter.io.formats.layout import find_layout
from noisefilter.io.formats.libsvm import LINE, Libsvm
from noisefilter.io.formats.text import NOT_UTF8, TextFormat

HEAD_BYTES = 4 << 20


def detect(head: bytes, request: ReadOptions) -> TextFormat | None:
    """The text format of a file that starts with `head`, or None for Parquet."""
    if head.startswith(b"PAR1\x15"):
        return None
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(head)
    except UnicodeDecodeError:
        raise InputError(NOT_UTF8) from None
    lines = io.StringIO(text, newline="").readlines()
    if len(head) == HEAD_BYTES and len(lines) > 1:
        lines.pop()
    found = _format_of(lines, request)
    newline = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
    header = found.header.replace("\n", newline) if isinstance(found, Arff) else found.header
    # Excel needs the byte-order mark to read UTF-8, so a header keeps it.
    mark = "\ufeff" if header and head.startswith(codecs.BOM_UTF8) else ""
    return replace(found, header=mark + header, newline=newline)


def _format_of(lines: list[str], request: ReadOptions) -> TextFormat:
    content = [line.strip() for line in lines if line.strip()[:1] not in ("", "%", "#")][:20]
    if not content:
        raise InputError("The input is empty.")
    if content[0].lower().startswith(("@relation", "@attribute")):
        return Arff.from_head(lines)
    if re.match(r"\[\s*(\{|$)", content[0]):
        raise InputError("The input is one JSON array. Save it as JSON Lines, one object a line.")
    if any(re.match(r'\{\s*("|$)', line) for line in content[:2]):
        return JsonLines()
    if re.match(LINE, content[0]) and any(":" in line for line in content):
        return Libsvm()
    return find_layout(lines[:200], request)
