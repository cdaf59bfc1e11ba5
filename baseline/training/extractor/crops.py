"""The training set's faces, cut out once and kept on disk, so that memory does not grow with their number."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from baseline.core.errors import ImageError
from baseline.core.faces import UNKNOWN, Faces
from baseline.core.files import digest
from baseline.core.progress import progress
from baseline.extraction.crops import Crop
from baseline.imaging.frames import Frames
from baseline.imaging.reader import decode_rgbx, read_bytes
from baseline.scoring.labelling import gallery_faces
from baseline.scoring.scorer import LabelledFaces
from baseline.training.trainer import Job

log = logging.getLogger(__name__)
MOST_OF_A_SUBJECT, MOST_UNKNOWN = 20, 5000


class Crops:
    """The known and unknown faces that enrolment would use, up to a limit for each subject."""

    def __init__(self, job: Job, found: Iterable[Faces], crop: Crop) -> None:
        """`found` holds each image's detections."""
        self.file, self.device = job.scratch, job.device
        self.failures: dict[str, str] = {}
        self.content = ""  # a digest of all that was taken
        chosen, subjects = _choose(job, found), list[int]()
        for number, faces in progress("cutting out faces", len(chosen), iterable=sorted(chosen.items())):
            path = job.images.directory / job.images.files[number]
            try:
                frames = Frames([torch.from_numpy(decode_rgbx(read_bytes(path)))], job.device)
            except ImageError as error:
                self.failures[str(path)] = str(error)
                log.warning("%s: %s", path, error)
                continue
            crops = crop(frames, replace(faces.framed(), image=np.zeros(len(faces), int)))
            pixels = crops.round().clamp(0, 255).byte().cpu().contiguous().numpy()
            self.file.write(pixels.data)
            self.shape, self.content = pixels.shape[1:], digest(self.content, pixels, faces.subjects)
            subjects += faces.subjects.tolist()
        self.subjects = np.array(subjects, int)

    def __getitem__(self, rows: Sequence[int] | np.ndarray) -> Tensor:
        crops = np.empty((len(rows), *self.shape), np.uint8)
        for crop, row in zip(crops, rows, strict=True):
            self.file.seek(int(row) * crop.size)
            crop[:] = np.frombuffer(self.file.read(crop.size), np.uint8).reshape(self.shape)
        return torch.from_numpy(crops).to(self.device).float()


def _choose(job: Job, found: Iterable[Faces]) -> dict[int, LabelledFaces]:
    """By image. The images are taken in random order, since neighbours in a set are often alike."""
    count = len(job.images)
    detected, labels, ignored = list(found), job.images.labelled().per_image(count), job.images.ignored.per_image(count)
    chosen, taken = {}, Counter[int]()
    for number in np.random.default_rng(job.seed).permutation(count).tolist():
        for faces in gallery_faces([detected[number]], [labels[number]], [ignored[number]]):
            limits = np.select([faces.subjects >= 0, faces.subjects == UNKNOWN], [MOST_OF_A_SUBJECT, MOST_UNKNOWN])
            faces = faces[np.array([taken[subject] for subject in faces.subjects.tolist()]) < limits]
            taken.update(faces.subjects.tolist())
            if len(faces):
                chosen[number] = faces
    return chosen
