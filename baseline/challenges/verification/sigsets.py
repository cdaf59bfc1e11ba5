"""Sigsets: the XML lists of subjects and their images."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from baseline.errors import BaselineError

MAX_BYTES, MAX_ELEMENTS = 128 << 20, 2_000_000  # FRGC's longest list has about 32,000 elements
SIGNATURES = ("biometric-signature", "complex-biometric-signature")


class Element(NamedTuple):
    name: str  # without its namespace
    attributes: dict[str, str]
    depth: int
    line: int


class Recording(NamedTuple):
    id: str
    file: str


class Signature(NamedTuple):
    """One row or column of a matrix."""

    subject: str
    recordings: list[Recording]


@dataclass(frozen=True)
class Sigset:
    path: Path
    signatures: list[Signature]

    def __len__(self) -> int:
        return len(self.signatures)

    @property
    def subjects(self) -> list[str]:
        return [signature.subject for signature in self.signatures]

    @property
    def recordings(self) -> list[Recording]:
        return [recording for signature in self.signatures for recording in signature.recordings]


def read_sigset(path: str | Path) -> Sigset:
    """Plain and complex signatures, with or without a namespace, in document order."""
    root, *elements = read_xml(Path(path))
    if root.name != "biometric-signature-set":
        raise BaselineError(f"{path} is not a sigset: its root is <{root.name}>, not <biometric-signature-set>")
    signatures, lines, recording = [], [], ""
    for name, attributes, depth, line in elements:
        label, file = attributes.get("name", "").strip(), attributes.get("file-name", "").strip()
        if (depth == 1) != (name in SIGNATURES):
            raise BaselineError(f"{path}, line {line}: <{name}> is misplaced; the root holds signatures, and only it")
        if depth == 1:
            if not label:
                raise BaselineError(f"{path}, line {line}: the signature needs its subject as `name`")
            signatures.append(Signature(label, []))
            lines.append(line)
            continue
        recording = label if depth == 2 else recording
        if file:
            signatures[-1].recordings.append(Recording(recording, file.replace("\\", "/")))
    for signature, line in zip(signatures, lines, strict=True):
        if not signature.recordings:
            raise BaselineError(f"{path}, line {line}: the signature has no presentation with a `file-name`")
    if not signatures:
        raise BaselineError(f"{path} has no signatures")
    return Sigset(Path(path), signatures)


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
