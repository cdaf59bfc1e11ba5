"""The settings and models that the stages work with."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import torch

from baseline.core.config import load_config
from baseline.core.devices import describe, images_per_batch
from baseline.core.errors import BaselineError
from baseline.detection.catalog import find_detector, load_detector
from baseline.detection.detector import Finder
from baseline.detection.outside import labelled_faces
from baseline.execution.clusters import choose_cluster
from baseline.execution.profiles import Profile, profile_of
from baseline.execution.workers import Workers
from baseline.extraction.catalog import find_extractor, load_extractor
from baseline.extraction.embedder import Embedder
from baseline.formats.protocol import ImageSet
from baseline.imaging.decoder import choose_decoder
from baseline.models.plugins import Found, find
from baseline.store.shards import Source, Store


class System:
    """A config, with any of its values replaced by the keywords. Models load on first use.

    `detector`, `extractor`, `template` and `similarity` take a name, a file, `file.py:name` or an object.

    It works on one device, or through Dask: on several `gpus`, on `parallel` CPU workers, on the cluster of `client`
    (a `distributed.Client` or a scheduler's address), or else on the config's job queue. `close` ends what it started.
    """

    def __init__(
        self,
        config: str | Path = "default",
        *,
        detector: Any = None,
        extractor: Any = None,
        weights: str | Path | None = None,
        preset: str | None = None,
        thresholds: Sequence[float] | None = None,
        min_face: float | None = None,
        max_faces: int | None = None,
        max_scores: int | None = None,
        unknown_templates: bool | None = None,
        template: str | Callable[[np.ndarray], np.ndarray] | None = None,
        similarity: str | Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
        exact: bool | None = None,
        batch_size: int | None = None,
        device: str | int | torch.device | None = None,
        gpus: Sequence[int] = (),
        parallel: int | None = None,
        client: Any = None,
        use_queue: bool = True,
        work: str | Path = "work",
        force: bool = False,
    ) -> None:
        overrides = {
            "exact": exact,
            "detector": {
                "name": _named(detector),
                "thresholds": None if thresholds is None else [float(value) for value in thresholds],
                "min_face": min_face,
                "max_faces": max_faces,
            },
            "extractor": {"name": _named(extractor), "weights": _named(weights), "preset": preset},
            "scoring": {
                "max_scores": max_scores,
                "unknown_templates": unknown_templates,
                "template": _named(template),
                "similarity": _named(similarity),
            },
            "compute": {"images": batch_size},
        }
        loaded = load_config(config, overrides)
        # Where the work is done is no part of an experiment's record.
        self.config_name, self.config = Path(config).stem, msgspec.structs.replace(loaded, cluster=None)
        self.work, self.force = Path(work), force
        queue = loaded.cluster if use_queue else None
        self.device, cluster = choose_cluster(device, gpus, parallel, client, queue, self.work)
        models = {"config": config, "detector": detector, "extractor": extractor, "weights": weights, "preset": preset}
        models |= {"thresholds": thresholds, "min_face": min_face, "max_faces": max_faces}
        models |= {"exact": exact, "batch_size": batch_size}
        self.workers = Workers(cluster, models) if cluster else None
        self.decoder = choose_decoder(self.device, self.config.exact)
        self.batch_size = self.config.compute.images or images_per_batch(self.device)
        self.own_thresholds = thresholds is not None
        self.found_detector = find_detector(self.config.detector.name if detector is None else detector)
        self.found_extractor = find_extractor(self.config.extractor.name if extractor is None else extractor)
        self.template = _function(template or self.config.scoring.template, "templates")
        self.similarity = _function(similarity or self.config.scoring.similarity, "similarities")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.workers:
            self.workers.close()

    @cached_property
    def detector(self) -> Finder:
        return load_detector(self.found_detector, self.config, self.device, self.own_thresholds)

    @cached_property
    def extractor(self) -> Embedder:
        return load_extractor(self.found_extractor, self.config, self.device)

    @property
    def detections(self) -> Store:
        return self.stores(embed=False)[0]

    @property
    def features(self) -> Store:
        return self.stores(embed=True)[-1]

    @property
    def hardware(self) -> str:
        """Where the faces are found."""
        if not self.workers:
            return describe(self.device)
        return f"workers with {self.profile(embed=True in self.workers.profiles).hardware}"

    def stores(self, embed: bool) -> list[Store]:
        """That of the detections, and with `embed` that of the features."""
        settings = self.profile(embed).settings
        detections = Store(self.work, "detections", {key: settings[key] for key in settings if key != "extractor"})
        return [detections, Store(self.work, "features", settings)] if embed else [detections]

    def profile(self, embed: bool) -> Profile:
        """Of the device that does the work: the workers', if there are any."""
        return self.workers.profile(self, embed) if self.workers else profile_of(self, embed)

    def own_settings(self, embed: bool) -> dict[str, Any]:
        """All that the results depend on, on this process's device."""
        extractor = {"extractor": self.extractor.settings} if embed else {}
        return extractor | {"decoder": self.decoder, "detector": self.detector.settings}

    def thread_safe(self, embed: bool) -> bool:
        return self.detector.detector.thread_safe and (not embed or self.extractor.extractor.thread_safe)

    def check_edition(self, edition: int | None) -> None:
        if edition and self.config.edition not in (None, edition):
            raise BaselineError(
                f"the config {self.config_name} is for the {self.config.edition} edition, but the data has the "
                f"{edition} layout; use -c default or -c uccs-{edition}"
            )

    def sources(self, images: ImageSet) -> list[Source]:
        """The 2024 gallery brings its own landmarks, whatever the detector."""
        is_gallery = images.labels is not None and images.labels.landmarks is not None
        listed = labelled_faces if is_gallery else self.detector.detector.listed
        given = listed(images) if listed else None
        return list(map(Source, images.paths) if given is None else map(Source, images.paths, given))


def _named(wanted: Any) -> str | None:
    """The config's entry for a file or a model."""
    return wanted if wanted is None else str(wanted) if isinstance(wanted, str | Path) else "<object>"


def _function(wanted: Any, group: str) -> Found | None:
    return None if wanted is None else find(wanted, group, {})
