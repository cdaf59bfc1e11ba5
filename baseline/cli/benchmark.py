"""The command that measures speed and parity."""

from pathlib import Path
from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import Many, main
from baseline.cli.options import COUNT, PATH
from baseline.core.errors import BaselineError

JOBS = ("run", "parity", "detect", "pictures", "operations", "network", "again", "enroll", "score", "evaluate", "help")


@main.command()
@click.argument("jobs", nargs=-1, type=click.Choice(JOBS))
@options.config()
@click.option("-d", "--data-directory", "data", type=PATH, help="Use this folder's validation images, not made ones.")
@click.option("--weights", "own_weights", type=PATH, help="The extractor's; SE-VGG2 otherwise gets untrained ones.")
@click.option("--device", help="cpu or cuda; without it, a GPU if there is one.")
@click.option("--frames", type=COUNT, help="How many to time: 1,024 on a GPU and 48 on a CPU.")
@click.option("--peer-processes", cls=Many, type=click.IntRange(0), metavar="N...", help="Counts to try; 0 for none.")
@click.option("--gpu-gib", type=click.FloatRange(0.5), help="Act as a GPU with only this much memory.")
@click.option("--rows", type=click.IntRange(100), default=100_000, help="In the score file for `evaluate`.")
@click.option("--probes", type=click.IntRange(100), default=500_000, help="For `score`; each takes 8 KB on disk.")
@click.option("--images", type=click.IntRange(2000), default=200_000, help="For `again` and `enroll`.")
@options.json_file
def benchmark(
    jobs: tuple[str, ...],
    device: str | None,
    frames: int | None,
    peer_processes: tuple[int, ...],
    json_file: Path | None,
    **given: Any,
) -> None:
    """Time us beside a peer, and check the fast paths. Without JOBS: run and parity."""
    from tempfile import TemporaryDirectory

    import torch

    from baseline.benchmark.jobs import Benchmark
    from baseline.benchmark.parity import breaches
    from baseline.core.devices import choose_device, describe
    from baseline.core.files import write_json
    from baseline.core.guard import check_outputs
    from baseline.evaluation.tables import format_table

    check_outputs([json_file])
    chosen, cores = choose_device(device), torch.get_num_threads()
    if given["gpu_gib"] and chosen.type != "cuda":
        raise BaselineError("--gpu-gib needs a GPU")
    frames = frames or (1024 if chosen.type == "cuda" else 48)
    counts = tuple(filter(None, peer_processes or sorted({1, min(cores, 8)})))
    click.echo(f"On {describe(chosen)} with {cores} cores and torch {torch.__version__}, config {given['config']}")
    results = {}
    with TemporaryDirectory(prefix="baseline-benchmark-") as folder:
        bench = Benchmark(Path(folder), chosen, frames=frames, peer_processes=counts, **given)
        for job in dict.fromkeys(jobs or JOBS[:2]):
            results[job] = getattr(bench, job)()
            rows = [
                (name, f"{value:,.0f}" if value >= 1000 else f"{value:.5g}") for name, value in results[job].items()
            ]
            click.echo("\n" + format_table([(job, ""), *rows]))
    if json_file:
        write_json(json_file, {"device": describe(chosen), "cores": cores, "results": results}, indent=2)
    if failed := breaches(results.get("parity", {})):
        raise BaselineError(f"parity fails on: {'; '.join(failed)}. Use --exact on this machine")
