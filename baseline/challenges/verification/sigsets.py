"""Sigsets: the XML lists of subjects and their images."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from baseline.challenges.verification.elements import read_xml
from baseline.core.errors import BaselineError

SIGNATURES = ("biometric-signature", "complex-biometric-signature")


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
