"""SeaDronesSee's annotation file and list of detections."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from baseline.challenges.tracking.clips import Boxes, Clip
from baseline.core.errors import BaselineError, some

log = logging.getLogger(__name__)
MAX_BYTES = 1 << 30
# The order of a submission. Letter case tells videos apart.
ORDER = (
    *("DJI_0001.mov", "DJI_0051.MP4", "DJI_0065.MP4", "DJI_0001_d3.mov", "DJI_0039.MP4", "DJI_0003.mov"),
    *("DJI_0064.MP4", "DJI_0069.MP4", "DJI_0011_d3.mov", "DJI_0057.MP4", "DJI_0032.MP4", "DJI_0001.MOV"),
    *("DJI_0010_d3.mov", "DJI_0063.MP4", "DJI_0059.MP4", "DJI_0006_d3.mov", "DJI_0055.MP4", "DJI_0041.MP4"),
    "DJI_0038.MP4",
)
Place = Annotated[float, Meta(ge=-1e9, le=1e9)]
Side = Annotated[float, Meta(ge=0, le=1e9)]
Box = tuple[Place, Place, Side, Side]


class Source(Struct):
    video: str | None = None


class Image(Struct):
    id: int
    file_name: str
    video_id: int
    frame_index: int
    source: Source | None = None


class Annotation(Struct):
    image_id: int
    bbox: Box
    track_id: Annotated[int, Meta(ge=-(2**53), le=2**53)]
    category_id: int | None = None


class Named(Struct):
    id: int
    name: str = ""
    path: str = msgspec.field(name="name:", default="")


class AnnotationFile(Struct):
    images: Annotated[list[Image], Meta(min_length=1)]
    annotations: list[Annotation] | None = None
    videos: list[Named] | None = None
    categories: list[Named] | None = None


class Detection(Struct):
    image_id: int
    bbox: Box
    score: Annotated[float, Meta(ge=0, le=1)]


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise BaselineError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise BaselineError(f"{path} is not UTF-8 text") from None


def read_annotations(path: Path, frames: Path | None = None) -> list[Clip]:
    """The clips in the order of a submission. `frames` is the folder of their pictures."""
    content = _decode(path, AnnotationFile, "a SeaDronesSee tracking file (those for object detection have no tracks)")
    if twice := [number for number, count in Counter(image.id for image in content.images).items() if count > 1]:
        raise BaselineError(f"{path}: several images have the id {some(twice)}")
    videos: dict[int, list[Image]] = defaultdict(list)
    for image in sorted(content.images, key=lambda image: (image.video_id, image.frame_index, image.id)):
        videos[image.video_id].append(image)
    listed = {video.id: PureWindowsPath(video.path or video.name).name for video in content.videos or []}
    if unlisted := videos.keys() - listed.keys():
        log.warning("%s: `videos` lacks the video_id %s; those images form clips all the same", path, some(unlisted))
    names = {number: _name(images, listed.get(number)) or str(number) for number, images in videos.items()}
    order = sorted(videos, key=lambda number: ORDER.index(names[number]) if names[number] in ORDER else len(ORDER))
    image_ids = [tuple(image.id for image in videos[number]) for number in order]
    ignored = {category.id for category in content.categories or [] if category.name.strip().lower() == "ignored"}
    rows = [(a.image_id, a.track_id, *a.bbox, 1) for a in content.annotations or [] if a.category_id not in ignored]
    present = {file.name for file in frames.iterdir()} if frames else set()
    shared = Counter(names.values())
    clips = []
    for number, ids, boxes in zip(order, image_ids, _by_clip(path, rows, image_ids), strict=True):
        name = f"{names[number]}-{number}" if shared[names[number]] > 1 else names[number]
        truth = _without_repeats(boxes, name) if content.annotations else None
        files = tuple(frames / _file_name(image, present) for image in videos[number]) if frames else ()
        clips.append(Clip(name, len(ids), truth, files, image_ids=ids, video_id=number, sources=(path,)))
    return clips


def read_detections(path: Path, clips: Sequence[Clip]) -> list[Boxes]:
    found = _decode(path, list[Detection], "a list of detections with image_id, bbox and score")
    rows = [(one.image_id, -1, *one.bbox, one.score) for one in found]
    return _by_clip(path, rows, [clip.image_ids for clip in clips])


def _decode(path: Path, shape: Any, meant: str) -> Any:
    try:
        return msgspec.json.decode(read_text(path), type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BaselineError(f"{path} is not {meant}: {error}") from None


def _name(images: list[Image], listed: str | None) -> str | None:
    own = (PureWindowsPath(image.source.video).name for image in images if image.source and image.source.video)
    names = [name for name in (next(own, None), listed) if name]
    return min(names, key=lambda name: name not in ORDER, default=None)


def _file_name(image: Image, present: set[str]) -> str:
    """The compressed download holds .jpg files under annotations that say .png."""
    name = PureWindowsPath(image.file_name)
    return next((one for one in (name.name, f"{name.stem}.jpg", f"{name.stem}.png") if one in present), name.name)


def _by_clip(path: Path, rows: list[tuple], image_ids: Sequence[Sequence[int]]) -> list[Boxes]:
    """Sorts rows that start with an image's id into the clips."""
    places = {image: (clip, frame) for clip, images in enumerate(image_ids) for frame, image in enumerate(images)}
    if unknown := {row[0] for row in rows} - places.keys():
        raise BaselineError(f"{path} has boxes for images that the set lacks: image_id {some(sorted(unknown))}")
    parts: list[list[tuple]] = [[] for _ in image_ids]
    for row in rows:
        clip, frame = places[row[0]]
        parts[clip].append((frame, *row[1:]))
    return [Boxes.of(part) for part in parts]


def _without_repeats(truth: Boxes, name: str) -> Boxes:
    by_size = np.argsort(-truth.boxes[:, 2:].prod(1), kind="stable")
    repeated = truth[by_size].repeats()
    if repeated.any():
        log.warning("%s: %d boxes repeat a track_id within their frame; the larger one counts", name, repeated.sum())
    return truth[np.sort(by_size[~repeated])]
