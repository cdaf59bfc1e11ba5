"""What an entrant declares with a submission: its speed, hardware and inputs."""

import json
import math
import platform
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baseline.challenges.video.tracker import TrackerSettings

if TYPE_CHECKING:
    from baseline.detection.detector import Finder


def declaration_for(submission: Path, is_folder: bool) -> Path:
    """A folder has no extension to drop, even if its name has a dot."""
    path = submission.resolve()
    return path.with_name(f"{path.name if is_folder else path.stem}-run.json")


def unreadable_frames(declaration: Path) -> float:
    """How many frames an earlier run could not read; infinite if there was no such run."""
    try:
        return float(json.loads(declaration.read_bytes())["unreadable_frames"])
    except (OSError, ValueError, KeyError, TypeError):
        return math.inf


def declare(
    frames: int, seconds: float, settings: TrackerSettings, finder: "Finder | None", sources: Sequence[Path]
) -> dict[str, Any]:
    """`sources` are the files of public detections, where there is no `finder`."""
    return {
        "format": 1,
        "frames": frames,
        "seconds": seconds,
        "frames_per_second": frames / seconds,
        "includes_detection": bool(finder),
        "hardware": _hardware(finder),
        "metadata_used": False,
        "detections": finder.name if finder else [str(source) for source in sources],
        "tracker": asdict(settings),
    }


def _hardware(finder: "Finder | None") -> str:
    from joblib import cpu_count

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    model = next((line.partition(":")[2].strip() for line in lines if "model name" in line), platform.machine())
    cpu = f"{cpu_count()} cores of {model}"
    if finder and finder.device.type == "cuda":
        from baseline.core.devices import describe

        return f"{cpu}, {describe(finder.device)}"
    return cpu
