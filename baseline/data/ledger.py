"""A work folder's list of the files about faces that were written outside it."""

import json
from pathlib import Path
from typing import Any

from baseline.data.files import digest, write_json

FORMAT = 1


def note_output(work: Path, path: Path, kind: str, **details: Any) -> None:
    """One small file per output, so that runs which share the work folder never write to the same one."""
    entry = {"format": FORMAT, "path": str(path.resolve()), "kind": kind, **details}
    write_json(work / "outputs" / f"{digest(entry['path'])}.json", entry)


def noted_outputs(work: Path) -> list[dict[str, Any]]:
    return [json.loads(path.read_bytes()) for path in sorted((work / "outputs").glob("[!.]*.json"))]
