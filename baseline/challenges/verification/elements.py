"""An XML file as a flat list of its elements, each with its line."""

import gzip
import zlib
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from baseline.core.errors import BaselineError

MAX_BYTES, MAX_ELEMENTS = 128 << 20, 2_000_000  # FRGC's longest list has about 32,000 elements


class Element(NamedTuple):
    name: str  # without its namespace
    attributes: dict[str, str]
    depth: int
    line: int


def read_xml(path: Path) -> list[Element]:
    """Every element in document order. The file may be gzipped."""
    parser, depth = expat.ParserCreate(), 0
    elements: list[Element] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if len(elements) == MAX_ELEMENTS:
            raise BaselineError(f"{path} has more than the limit of {MAX_ELEMENTS:,} elements")
        elements.append(Element(name.rpartition(":")[2], attributes, depth, parser.CurrentLineNumber))
        depth += 1

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1

    def refuse_entity(*declaration: object) -> None:
        raise BaselineError(f"{path}, line {parser.CurrentLineNumber}: XML entities are not supported")

    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = start, end, refuse_entity
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else open(path, "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise BaselineError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise BaselineError(f"{path}, line {error.lineno}: not valid XML: {expat.ErrorString(error.code)}") from None
    except (OSError, EOFError, LookupError, ValueError, zlib.error) as error:
        raise BaselineError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return elements
