"""Putting the page together."""

import json
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from baseline import __version__
from baseline.core.files import writing
from baseline.evaluation.bootstrap import RESAMPLES
from baseline.evaluation.curves import Curve
from baseline.evaluation.differences import differences
from baseline.evaluation.evaluate import Matched
from baseline.evaluation.tables import difference_rows, footnote, rate_rows
from baseline.formats.protocol import ImageSet
from baseline.report.pictures import Pictures
from baseline.report.view import View
from baseline.store.forgotten import Forgotten

FORMAT = 2


class Page:
    """Add score files that were matched against `images`, then write it. `training` supplies the gallery faces."""

    def __init__(
        self, images: ImageSet, training: ImageSet | None, with_images: bool = True, forgotten: Forgotten | None = None
    ) -> None:
        """The `forgotten` faces are blacked out where they stand beside an error."""
        self.images, self.views = images, list[View]()
        self.pictures = Pictures(forgotten or Forgotten()) if with_images and _at_hand(images) else None
        self.training = training if training is not None and _at_hand(training) else None

    def add(self, matched: Matched, label: str, resamples: int = RESAMPLES, seed: int = 0) -> Curve:
        curve = matched.curve(label, resamples, seed)
        self.views.append(View(matched, curve, self.training, self.pictures))
        return curve

    def write(self, path: Path, blur_images: int) -> dict[str, str]:
        """Gives the cause for each image that could not be read."""
        pictures = self.pictures or Pictures(Forgotten())
        if self.pictures:
            pictures.want_sharpness(self.images, blur_images)
            pictures.read()
        content = {
            "format": FORMAT,
            "version": __version__,
            "data": self.images.directory.resolve().parent.name,
            "set": self.images.name,
            "edition": self.images.edition,
            "unreadable": len(pictures.failures),
            "sections": [
                _section(views, pictures)
                for kind in ("detection", "recognition")
                if (views := [view for view in self.views if view.curve.kind == kind])
            ],
            "pictures": dict(sorted(pictures.thumbnails.items())),
        }
        parts = {kind: files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")}
        # Users' text reaches the page only as JSON, in which no tag can open or close.
        data = json.dumps(content, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
        holds_faces = bool(pictures.thumbnails)
        with writing(path, private=holds_faces) as stream:
            stream.write(Template(parts["html"]).substitute(parts, data=data, faces="" if holds_faces else "hidden"))
        return pictures.failures


def _section(views: list[View], pictures: Pictures) -> dict[str, Any]:
    curves = [view.curve for view in views]
    return {
        "kind": curves[0].kind,
        "title": curves[0].title,
        "rank": curves[0].rank,
        "falseEvents": curves[0].false_events,
        "rates": rate_rows(curves),
        "differences": difference_rows(curves),
        "verdicts": [_verdict(curve, curves[0]) for curve in curves[1:] if differences(curve, curves[0])],
        "footnote": footnote(curves),
        "views": [view.as_json(pictures.sharpness) for view in views],
    }


def _verdict(curve: Curve, first: Curve) -> dict[str, Any]:
    """The points at which a curve is significantly better or worse than the first, is not, or has no interval."""
    points = defaultdict(list)
    for gap in differences(curve, first):
        if gap.significant:
            points["better" if gap.difference > 0 else "worse"].append(gap.name)
        else:
            points["untested" if gap.significant is None else "alike"].append(gap.name)
    return {"label": curve.label, "points": points}


def _at_hand(images: ImageSet) -> bool:
    return images.directory.is_dir() and any((images.directory / name).exists() for name in images.files)
