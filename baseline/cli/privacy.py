"""The commands that protect the people pictured."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import Many, main
from baseline.cli.options import PATH
from baseline.core.errors import BaselineError


@main.command()
@options.data
@click.option("-s", "--subject", "subjects", cls=Many, metavar="WHO...", help="Subjects, by id or by name.")
@click.option("-f", "--file", "files", cls=Many, metavar="NAME...", help="Images, with every face in them.")
@click.option("--work", type=PATH, help="The work folder to clear, with its outputs.  [default: work]")
@click.option("--dry-run", is_flag=True, help="Only show the plan.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def forget(dry_run: bool, yes: bool, **given: Any) -> None:
    """Remove people from all that was made with a work folder, and keep them out."""
    from baseline.privacy.forget import plan_forgetting

    plan = plan_forgetting(**given)
    _show("The list of the forgotten", [step.text for step in plan.lists])
    nothing = "nothing holds these faces" if plan.forgotten.pending else "nothing; these faces are already forgotten"
    _show("To be changed", [step.text for step in plan.steps] or [nothing])
    known = (note for note in plan.stale if note.get("experiment"))
    again = ("the templates of each system" if note["kind"] == "templates" else note["path"] for note in known)
    _show("To be made again, where the system can be set up", dict.fromkeys(again))
    _show("Left as they are, for you to deal with", plan.yours)
    _show("Cannot be read, so cannot be cleared", plan.faults)
    if not dry_run:
        if not yes:
            click.confirm("This cannot be undone. Go on?", abort=True, err=True)
        _show("Not made again", plan.carry_out())
        if plan.faults:
            raise BaselineError(f"{len(plan.faults)} outputs may still hold the faces; mend or delete them, and repeat")
        click.echo("Forgotten. Appearances without a label, and copies that you made of any file, were not searched.")


def _show(title: str, lines: Iterable[str]) -> None:
    here = os.path.join(Path.cwd(), "")
    if lines := [line.removeprefix(here) for line in lines]:
        click.echo("\n  ".join([f"{title}:", *lines]) + "\n")


@main.command()
@options.data
@click.option("-o", "--output", type=PATH, required=True, help="The folder to make.")
@click.option("-y", "--which-set", "which", cls=Many, metavar="SET...", help="Only these sets.")
@click.option("--key", type=PATH, metavar="FILE.csv", help="Also write the old and new names, for your eyes only.")
@options.work
def scrub(**given: Any) -> None:
    """Copy a data set without metadata, and without a trace of its sequence."""
    from baseline.privacy.scrub import scrub

    click.echo(f"Copied {len(scrub(**given))} images. Other files, such as a licence, were left out.", err=True)
    click.echo(f"copy: {given['output']}")
    if given["key"]:
        click.echo(f"key: {given['key']}")
