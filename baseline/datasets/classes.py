"""What a source's classes and attributes say of each box: a face or not, and whose."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from baseline.core.errors import BaselineError, some
from baseline.datasets.source import Box, Picture
from baseline.formats.folders import composed

log = logging.getLogger(__name__)
FACE = re.compile(r"(.*[\W_])?faces?([\W_].*)?", re.IGNORECASE)
REGION = re.compile(r"(ignored?|crowd|don.?t.?care)([\W_]?(regions?|areas?))?", re.IGNORECASE)
NOBODY = re.compile(r"|-1|unknown|stranger|none|n/a|__undefined__", re.IGNORECASE)
FLAGS = ("ignore", "ignored", "iscrowd", "crowd", "difficult", "invalid")
IDENTITIES = (
    "identity",
    "identity_id",
    "subject",
    "subject_name",
    "subject_id",
    "person",
    "person_name",
    "person_id",
    "name",
)
CLASS, NONE = "class", "none"


def as_faces(pictures: list[Picture], classes: Sequence[str] = (), identity: str | None = None) -> list[Picture]:
    """Keeps the faces and the regions to ignore, and says of each face whose it is.

    `identity` is the attribute that holds that, or "class" or "none".
    """
    boxes = [box for picture in pictures for box in picture.boxes]
    counts = Counter(box.kind for box in boxes if not REGION.fullmatch(box.kind))
    if lacking := set(classes) - set(counts):
        raise BaselineError(f"no box has the class {some(sorted(lacking))}; the classes are {some(sorted(counts))}")
    called_face = [] if identity == CLASS else list(filter(FACE.fullmatch, counts))
    kept = set(classes or called_face or counts)
    if others := [f"{kind} ({count})" for kind, count in sorted(counts.items()) if kind not in kept]:
        advice = "" if classes else ". If they are faces, use --classes; if people's names, --identity class"
        log.warning("Left out the boxes of the classes %s%s", some(others), advice)
    faces = [box for box in boxes if box.kind in kept]
    identity = _identity(faces, identity, classes_may_name=not classes and not called_face)

    def resolved(box: Box) -> Box:
        if (
            box.ignored
            or REGION.fullmatch(box.kind)
            or any(_text(box, flag).lower() in ("1", "true") for flag in FLAGS)
        ):
            return replace(box, ignored=True)
        person = box.kind if identity == CLASS else _text(box, identity)
        nobody = NOBODY.fullmatch(person) or (identity == CLASS and FACE.fullmatch(person))
        return replace(box, person=None if nobody else composed(person))

    return [
        replace(picture, boxes=[resolved(box) for box in picture.boxes if box.kind in kept or box.kind not in counts])
        for picture in pictures
    ]


def _identity(faces: list[Box], given: str | None, classes_may_name: bool) -> str:
    attributes = {_key(name) for box in faces for name, value in box.attributes.items() if value is not None}
    if given not in (None, CLASS, NONE) and _key(str(given)) not in attributes:
        raise BaselineError(f"no face has the attribute {given}; they have {some(sorted(attributes)) or 'none'}")
    if given:
        return given
    if found := next((name for name in IDENTITIES if name in attributes), None):
        log.info("The attribute %s says whose each face is", found)
        return found
    kinds = sorted({box.kind for box in faces})
    if len(kinds) < 2 or not classes_may_name:
        return NONE
    if all(kind.isdigit() for kind in kinds):
        raise BaselineError(
            f"the classes {some(kinds)} have no names; say which are faces with --classes, or use --identity class "
            "if each is a person"
        )
    log.warning("Took the classes %s for people's names. If they are not, name the faces' with --classes", some(kinds))
    return CLASS


def _text(box: Box, attribute: str) -> str:
    values = (value for name, value in box.attributes.items() if _key(name) == _key(attribute) and value is not None)
    return str(next(values, "")).strip()


def _key(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())
