"""The commands of the audience measurement benchmark."""

from pathlib import Path
from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import Many, evaluate, main
from baseline.cli.evaluation import default_plot
from baseline.cli.options import PATH, take_system
from baseline.core.errors import BaselineError

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
MODEL_OPTIONS = ("start_score", "same_person", "person_detector", "age_gender", "age_gender_preset")
archive = click.option("--zip", "archive", type=PATH, help="Also pack the estimates as a submission.")


@main.command()
@click.argument("videos", type=PATH, nargs=-1, required=True)
@click.option("-w", "--result-file", "output", type=PATH, help="The estimates: FILE.csv, or a folder for VIDEO.csv.")
@archive
@click.option("--videos", "drawn", type=PATH, help="Also draw the tracks in: FILE.mp4, or a folder for several.")
@click.option("--detector", help="For faces: mtcnn, scrfd-2.5g, yunet, a tuned model or a plug-in.")
@click.option("--thresholds", type=float, nargs=3, metavar="P R O", help="Of MTCNN's networks; 0.6 0.7 0.7 without it.")
@click.option("--min-face", type=float, help="The smallest face, in pixels; 40 without it.")
@click.option(
    "--start-score", type=click.FloatRange(0, 1), help="The least that starts a track; 0.9, or 0.5 for SCRFD."
)
@click.option("--person-detector", help="A detector plug-in for person boxes.")
@click.option("--extractor", help="Recognises returning people, in place of the built-in features.")
@click.option("--weights", type=PATH, help="The extractor's weights.")
@click.option("--preset", help="The input format of an extractor that declares none.")
@click.option(
    "--same-person",
    type=click.FloatRange(-1, 1),
    metavar="COSINE",
    help="The least that keeps an id. Without it, what one pair of strangers in 1,000 reaches.",
)
@click.option(
    "--age-gender", cls=Many, type=FILE, metavar="ONNX...", help="One model, or one for age and one for gender."
)
@click.option("--age-gender-preset", help="facelib, dex, deepface, openvino or insightface.")
@options.results
@options.device
def audience(
    videos: tuple[Path, ...], output: Path | None, archive: Path | None, drawn: Path | None, results: Path, **given: Any
) -> None:
    """Count the people who could see a screen in video files, for the AVA benchmark."""
    from baseline.challenges.audience.estimates import read_estimates
    from baseline.challenges.audience.submission import check_names, write_zip
    from baseline.challenges.video.drawing import drawn_files
    from baseline.challenges.video.reader import open_video
    from baseline.core.files import checksum
    from baseline.core.guard import check_outputs
    from baseline.store.folders import result_name

    check_names([video.stem for video in videos])
    for video in videos:
        with open_video(video):
            pass

    from baseline.challenges.audience.models import SETTINGS, load_models
    from baseline.challenges.audience.watch import watch

    named = {name: value for name, value in given.items() if value is not None}
    models = load_models(take_system(SETTINGS | named), **{name: given[name] for name in MODEL_OPTIONS})
    folders = sorted({str(video.resolve().parent) for video in videos})
    details = [repr(sorted(given.items())), folders, models.settings, *map(checksum, given["age_gender"])]
    output = output or results / result_name("audience", details=details)
    files = [output if output.suffix.lower() == ".csv" else output / f"{video.stem}.csv" for video in videos]
    if len(set(files)) < len(files):
        raise BaselineError(f"{output} is one file for {len(videos)} videos; name a folder")
    copies = drawn_files(drawn, [f"{video.stem}-tracks" for video in videos])
    check_outputs([*files, *copies, archive], filter(None, [*videos, *given["age_gender"], given["weights"]]))
    for video, file, copy in zip(videos, files, copies, strict=True):
        summary = watch(video, file, models, copy)
        speed = f"{summary.frames / summary.seconds:.1f} frames per second"
        click.echo(f"{video.name}: {summary.people} people in {summary.frames:,} frames, at {speed}")
        click.echo(f"estimates: {file}")
        if copy:
            click.echo(f"video: {copy}")
    if archive:
        write_zip(archive, [read_estimates(file) for file in files], [video.stem for video in videos])
        click.echo(f"submission: {archive}")


@evaluate.command("audience")
@click.option(
    "--truth",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="VIDEO.xml, or a folder with one for each CSV file.",
)
@options.score_files
@click.option("--mask/--no-mask", default=True, help="Use VIDEO.jpg, beside the annotations, as the ignore mask.")
@click.option("-w", "--plot", type=PATH, help="The count over time: PDF, PNG or SVG. Several videos add their names.")
@archive
@options.json_file
def evaluate_audience(
    truth: Path,
    files: tuple[Path, ...],
    labels: tuple[str, ...],
    mask: bool,
    plot: Path | None,
    archive: Path | None,
    json_file: Path | None,
) -> None:
    """Localisation, count, age, gender and time, per video.

    The result files are CSV files, or folders or zip files of them.
    """
    from baseline.challenges.audience.annotations import read_annotations, read_mask
    from baseline.challenges.audience.measures import measure
    from baseline.challenges.audience.presenting import measures_table, plot_counts
    from baseline.challenges.audience.submission import check_names, read_submission, write_zip
    from baseline.core.files import write_json
    from baseline.core.guard import check_outputs
    from baseline.evaluation.evaluate import labels_for
    from baseline.evaluation.plots import check_plot_name

    videos: dict[Path, list[int]] = {}
    submitted = [one for source in files for one in read_submission(source, truth)]
    paths = [one.path for one in submitted]
    for at, file in enumerate(paths):
        videos.setdefault(truth / f"{file.stem}.xml" if truth.is_dir() else truth, []).append(at)
    plot, names = plot or default_plot(files, "count", 1), labels_for(paths, labels)
    check_plot_name(plot)
    if archive:
        check_names([video.stem for video, places in videos.items() for _ in places])
    plots = [plot.with_stem(f"{plot.stem}-{video.stem}") if len(videos) > 1 else plot for video in videos]
    masks = [video.with_suffix(".jpg") for video in videos]
    check_outputs([*plots, archive, json_file], [*files, *paths, *videos, *masks])
    results: list[dict[str, Any]] = [{"label": name} for name in names]
    for (video, places), own_plot in zip(videos.items(), plots, strict=True):
        annotated, ignored = read_annotations(video), read_mask(video) if mask else None
        estimates = {at: submitted[at] for at in places}
        for at, one in estimates.items():
            results[at] |= {"video": video.stem} | measure(annotated, one, ignored)
        plot_counts(own_plot, video.stem, annotated, {names[at]: one for at, one in estimates.items()})
    click.echo("\n".join([measures_table(results), "", *(f"plot: {one}" for one in plots)]))
    if json_file:
        write_json(json_file, {"format": 1, "results": results})
    if archive:
        write_zip(archive, submitted, [result["video"] for result in results])
        click.echo(f"submission: {archive}")
