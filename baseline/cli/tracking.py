"""The commands of the tracking challenge."""

from pathlib import Path
from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import evaluate, main
from baseline.cli.options import PATH, take_system
from baseline.core.errors import BaselineError, some

SCORE = click.FloatRange(0, 1)


@main.command()
@click.option("-d", "--data", type=PATH, required=True, help="A SeaDronesSee annotation file, or MOTChallenge folders.")
@click.option(
    "--frames", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The annotation file's pictures."
)
@click.option("--detections", type=PATH, help="Public detections: a JSON list, a text file or a folder of those.")
@click.option("--detector", help="Detect instead: a plug-in, such as FILE.py:NAME.")
@options.config()
@click.option("-w", "--result-file", "output", type=PATH, help="The submission: a JSON file, or a folder for text.")
@click.option("--videos", type=PATH, help="Also draw the tracks in: FILE.mp4, or a folder for several.")
@click.option("--tracker", "name", type=click.Choice(["botsort", "bytetrack", "ocsort", "sort"]), default="botsort")
@click.option(
    "--motion",
    type=click.Choice(["flow", "orb", "sift", "ecc", "none"]),
    default="flow",
    help="How camera motion is estimated.",
)
@click.option("--start-score", type=SCORE, default=0.7, help="The least score that starts a track.")
@click.option("--high-score", type=SCORE, default=0.6, help="Lower scores only continue a track.")
@click.option(
    "--lost-seconds", type=click.FloatRange(0, 3600), default=1.0, help="How long a track waits for its object."
)
@options.results
@options.device
def track(
    data: Path,
    frames: Path | None,
    detections: Path | None,
    output: Path | None,
    videos: Path | None,
    results: Path,
    **given: Any,
) -> None:
    """Track objects through clips, for SeaDronesSee or MOTChallenge."""
    from baseline.challenges.tracking.sets import is_json
    from baseline.challenges.tracking.track import track
    from baseline.challenges.video.tracker import TrackerSettings
    from baseline.store.folders import result_name

    if detections and given["detector"]:
        raise BaselineError("give either --detections or --detector")
    settings = TrackerSettings(**{name: given[name] for name in TrackerSettings.__dataclass_fields__})
    finder = None
    if given["detector"]:
        from baseline.detection.catalog import load_detector

        finder = load_detector(given["detector"], take_system(dict(given)).engine.request)  # it need not find faces
    inputs = [str(path and path.resolve()) for path in (data, frames, detections)]
    details = [inputs, given, finder and finder.settings]
    folder = results / result_name("tracking", data.resolve().stem, settings.name, details=details)
    output = output or folder / ("submission.json" if is_json(data) else "tracks")
    outcome = track(data, output, settings, frames, detections, finder, videos)
    declared = outcome.declaration
    click.echo(
        f"{declared['frames']:,} frames at {declared['frames_per_second']:.1f} frames per second, "
        f"{'with' if finder else 'without'} detection, on {declared['hardware']}"
    )
    for kind, path in outcome.files.items():
        click.echo(f"{kind}: {path}")
    if outcome.failures:
        raise BaselineError(
            f"{len(outcome.failures)} of the frames could not be read: {some(sorted(outcome.failures), 3)}. "
            "They keep their places in the submission. Mend them and run the command again"
        )


@evaluate.command()
@click.option("--truth", type=PATH, required=True, help="An annotation file, a gt.txt or MOTChallenge folders.")
@options.score_files
@options.json_file
def tracking(truth: Path, files: tuple[Path, ...], labels: tuple[str, ...], json_file: Path | None) -> None:
    """HOTA, MOTA, IDF1 and the other tracking measures, per clip and combined."""
    from baseline.challenges.tracking.measures import measure, measures_table
    from baseline.challenges.tracking.sets import read_clips
    from baseline.challenges.tracking.submission import read_submission
    from baseline.core.files import write_json
    from baseline.core.guard import check_outputs
    from baseline.evaluation.evaluate import labels_for

    clips = read_clips(truth)
    inside = [text for file in files for text in file.glob("*.txt")]
    check_outputs([json_file], [*files, *inside, *(source for clip in clips for source in clip.sources)])
    results = [
        {"label": label} | measure(clips, read_submission(clips, file))
        for label, file in zip(labels_for(files, labels), files, strict=True)
    ]
    click.echo("\n\n".join(map(measures_table, results)))
    if json_file:
        write_json(json_file, {"format": 1, "results": results})
