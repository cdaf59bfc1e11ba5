"""The commands of the local-feature benchmark on PASCAL VOC 2007."""

from pathlib import Path
from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import Many, evaluate, main
from baseline.cli.options import PATH
from baseline.core.errors import BaselineError

which = click.option(
    "-y",
    "--which-set",
    "which",
    type=click.Choice(["test", "val"]),
    default="test",
    help="The set to be scored. Training is on trainval for test, and on train for val.",
)


@main.command("local-features")
@options.data
@which
@click.option("--detector", default="sift", help="The keypoints: sift, dense, FILE.py:NAME or a plug-in.")
@click.option("--descriptor", default="sift", help="sift, rootsift, FILE.py:NAME or a plug-in.")
@click.option("--id", "institution", default="baseline", help="Your institution, as in 000019.surrey.")
@click.option("--max-features", type=int, default=5000, metavar="N", help="The most features per image.")
@click.option("-o", "--output", "folder", type=PATH, help="The folder for the feature files.")
@click.option("-w", "--result-file", "archive", type=PATH, help="The tar.gz or zip file. Without it, FOLDER.tar.gz.")
@click.option("--archive/--no-archive", "packed", default=True, help="Pack the files.")
@options.results
def local_features(**given: Any) -> None:
    """Write the local features of VOC 2007's images, and pack them."""
    from baseline.challenges.local_features.submit import submit

    if given["archive"] and not given["packed"]:
        raise BaselineError("give either -w or --no-archive")
    for kind, path in submit(**given).items():
        click.echo(f"{kind}: {path}")


@evaluate.command("local-features")
@options.data
@which
@click.option(
    "-r",
    "--result-files",
    "sources",
    cls=Many,
    type=PATH,
    required=True,
    metavar="PATH...",
    help="Folders or archives of feature files or of VOC result files, or result files themselves.",
)
@click.option("-l", "--labels", cls=Many, metavar="TEXT...", help="A name for each submission or folder of results.")
@click.option("--words", type=click.IntRange(2, 20_000), default=4000, help="The size of the codebook.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the codebook's sample and start.")
@click.option("--all-points", is_flag=True, help="Show VOC 2010's AP, not the 11-point AP of 2007.")
@click.option("--check", is_flag=True, help="Only check the format of the feature files.")
@click.option("-o", "--output", type=PATH, help="The folder for plots and scores. Without it, one under --results.")
@click.option("--plot-format", type=click.Choice(["pdf", "png", "svg"]), default="pdf", help="Of the plots.")
@options.together(options.json_file, options.results, options.device)
def rate_features(
    data: Path,
    sources: tuple[Path, ...],
    all_points: bool,
    check: bool,
    output: Path | None,
    plot_format: str,
    json_file: Path | None,
    results: Path,
    gpus: tuple[int, ...],
    device: str | None,
    **settings: Any,
) -> None:
    """Average precision on VOC 2007, of local features or of result files."""
    from baseline.challenges.local_features import evaluate
    from baseline.challenges.local_features.presenting import plot_precision, precision_table
    from baseline.challenges.local_features.voc import Voc, result_path, write_results
    from baseline.core.files import write_json
    from baseline.core.guard import check_outputs
    from baseline.store.folders import result_name

    voc, which, measure = Voc(data), settings["which"], "ap_all_points" if all_points else "ap_11point"
    if check:
        for source in sources:
            evaluate.check(data, source, which)
            click.echo(f"{source} follows the format")
        return
    if len(gpus) + bool(device) > 1:
        raise BaselineError("give one GPU with -g, or --device")
    details = [[str(source.resolve()) for source in sources], which, settings["words"], settings["seed"], measure]
    folder_name = result_name(sources[0].resolve().name.partition(".")[0], "AP", details=details)
    output = output or results / "local-features" / folder_name
    inputs = [*sources, *voc.lists.iterdir(), *(file for source in sources for file in source.rglob("*"))]
    check_outputs([json_file, output / f"PR.{plot_format}"], inputs)
    ratings = evaluate.evaluate(data, sources, device=gpus[0] if gpus else device, **settings)
    click.echo(precision_table(ratings, measure))
    if json_file:
        write_json(json_file, {"format": 1, "results": [rating.as_json() for rating in ratings]})
    images = voc.images(which)
    for number, rating in enumerate(rating for rating in ratings if rating.settings):
        folder = output / (rating.settings["classifier"] + (f"-{number // 2 + 1}" if len(sources) > 1 else ""))
        check_outputs([result_path(folder, which, name) for name in rating.scores], inputs)
        for name, scores in rating.scores.items():
            write_results(result_path(folder, which, name), images, scores)
        click.echo(f"scores of {rating.label}: {folder}")
    for name in ratings[0].classes:
        if any(rating.classes[name] for rating in ratings):
            plot_precision(ratings, name, measure, output / f"PR-{name}.{plot_format}")
    click.echo(f"plots: {output}")
