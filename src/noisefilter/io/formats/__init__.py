"""File formats. An input's format is told by its content, and an output's by its extension."""

from __future__ import annotations

import codecs
import io
import re
from dataclasses import replace
from pathlib import PurePosixPath

from noisefilter.errors import InputError
from noisefilter.io.formats.arff import Arff
from noisefilter.io.formats.base import BYTE_ORDER_MARK, RecordFormat, decoding, is_gzipped
from noisefilter.io.formats.delimited import Delimited
from noisefilter.io.formats.jsonl import JsonLines
from noisefilter.io.formats.layout import find_layout
from noisefilter.io.formats.libsvm import LINE, Libsvm
from noisefilter.io.formats.xlsx import Xlsx
from noisefilter.io.options import ReadOptions

HEAD_BYTES = 4 << 20
_BY_EXTENSION: dict[str, RecordFormat | None] = {
    ".parquet": None,
    ".csv": Delimited(),
    ".tsv": Delimited(separator="\t"),
    ".jsonl": JsonLines(),
    ".ndjson": JsonLines(),
    ".json": JsonLines(),
    ".xlsx": Xlsx(),
    ".libsvm": Libsvm(),
    ".svm": Libsvm(),
    ".arff": Arff(),
    ".dat": Arff(is_keel=True),
}


def detect(head: bytes, options: ReadOptions) -> RecordFormat | None:
    """The text format of a file that starts with `head`, or None for Parquet."""
    if head.startswith(b"PAR1\x15"):
        return None
    with decoding(options.encoding):
        text = codecs.getincrementaldecoder(options.encoding)().decode(head)
    line_end = re.search(r"\r?\n|\r(?!\r*\n)", text)
    newline = line_end[0] if line_end else "\n"
    lines = split_lines(text.removeprefix(BYTE_ORDER_MARK), newline)
    if len(head) == HEAD_BYTES and len(lines) > 1:
        lines.pop()
    found = _format_of(lines, newline, options)
    # Excel needs the byte-order mark to read UTF-8, so a header keeps it.
    mark = BYTE_ORDER_MARK if found.header and text.startswith(BYTE_ORDER_MARK) else ""
    return replace(found, header=mark + found.header, newline=newline, encoding=options.encoding)


def split_lines(text: str, newline: str) -> list[str]:
    """Lines with their ends, cut only where the file's own kind of line ends."""
    if newline == "\r":
        return re.findall(r"[^\r]*\r|[^\r]+", text)
    return io.StringIO(text, newline="\n").readlines()


def _format_of(lines: list[str], newline: str, options: ReadOptions) -> RecordFormat:
    content = [line.strip() for line in lines if line.strip()[:1] not in ("", "%", "#")][:20]
    if not content:
        raise InputError("The input is empty.")
    if content[0].lower().startswith(("@relation", "@attribute")):
        return Arff.from_head(lines, newline)
    if re.match(r"\[\s*(\{|$)", content[0]):
        raise InputError("The input is one JSON array. Save it as JSON Lines, one object a line.")
    if re.match(r'\{\s*("|}|$)', content[0]) or all(
        line[0] + line[-1] == "{}" for line in content[-2:]
    ):
        return JsonLines()
    if re.match(LINE, content[0]) and any(":" in line for line in content):
        return Libsvm(first_index=options.first_index, n_features=options.trained_width)
    return find_layout(lines, newline, options)


def extension(path: str) -> str:
    """In lower case, and without `.gz`."""
    return PurePosixPath(path.lower().removesuffix(".gz")).suffix


def is_table_name(path: str) -> bool:
    """Whether the extension is that of a format."""
    return extension(path) in _BY_EXTENSION


def output_format(
    path: str, input_path: str | None = None, source: RecordFormat | None = None
) -> RecordFormat | None:
    """The format that `path` asks for, None being Parquet. It is `source` wherever that fits."""
    suffix = extension(path)
    if input_path and suffix == extension(input_path) and suffix not in (".parquet", ".xlsx"):
        target = source
    elif suffix in _BY_EXTENSION:
        target = _BY_EXTENSION[suffix]
    else:
        raise InputError(
            f"The extension of {path} names no format. Use the input's, or one of "
            f"{', '.join(_BY_EXTENSION)}."
        )
    if (target is None or isinstance(target, Xlsx)) and is_gzipped(path):
        raise InputError(f"That format is compressed already. Leave .gz off {path}.")
    separators = {getattr(form, "separator", None) for form in (source, target)}
    return source if type(source) is type(target) and len(separators) == 1 else target
