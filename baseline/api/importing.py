"""`baseline import people`: a data folder from one folder per person."""

from pathlib import Path

from baseline.api.pipeline import Pipeline
from baseline.datasets.linking import check_output, write_data
from baseline.datasets.measuring import measured
from baseline.datasets.people import on_main_faces, split_people
from baseline.datasets.source import refuse_faults
from baseline.formats.folders import person_of
from baseline.formats.protocol import ImageSet, Protocol
from baseline.stages.process import process


def import_people(source: str | Path, output: str | Path, system: Pipeline | None = None) -> Protocol:
    """The detector of `system`, by default that of the `light` config, finds the faces that get the labels."""
    source, output, faults = Path(source), Path(output), list[str]()
    check_output(output, source)
    pictures, known = split_people(source)
    pictures = measured(pictures, faults)
    images = ImageSet("images", source, [picture.path.relative_to(source).as_posix() for picture in pictures])
    system = system or Pipeline("light")
    call = system.on(source, detects_only=True)
    found = process(images, call.experiment, call.work, call.executor)
    refuse_faults([*faults, *(f"{path}: {cause}" for path, cause in sorted(found.failures.items()))])
    pictures = on_main_faces(pictures, found.faces(), system.detector.declared.confident)
    pictures = [picture for picture, forgotten in zip(pictures, found.covers, strict=True) if not forgotten]
    known &= {person_of(picture.path.relative_to(source).as_posix()) for picture in pictures}
    write_data(output, pictures, known, main_faces_only=True)
    return Protocol(output)
