"""Scorers by name."""

from dataclasses import replace
from typing import Any

from baseline.core.errors import BaselineError
from baseline.core.files import digest
from baseline.models.identity import Origin, identify
from baseline.models.plugins import Builder, Request, find
from baseline.scoring.cosine import Cosine
from baseline.scoring.matcher import Matcher

BUILTIN = {"cosine": "baseline.scoring.catalog:cosine", "learned": "baseline.scoring.learned:Learned"}
cosine = Builder(lambda request: Cosine(request.config.scoring.unknown_templates))


def load_scorer(wanted: Any, request: Request, template: Any = None, similarity: Any = None) -> Matcher:
    found = find(wanted, "scorers", BUILTIN)
    scorer = found.build(request, "scoring")
    if not all(callable(getattr(scorer, method, None)) for method in ("fit", "score")):
        raise BaselineError(f"{found.name} is not a scorer: it needs the methods `fit` and `score` (docs/plugins.md)")
    settings = {"scorer": identify(scorer, _version(scorer, found.origin), found.origin)}
    origins = [found.origin]
    for part, group, function in (("template", "templates", template), ("similarity", "similarities", similarity)):
        if function is None:
            continue
        if not isinstance(scorer, Cosine):
            raise BaselineError(f"--{part} belongs to the cosine scorer, not to {found.name}; add --scorer cosine")
        own = find(function, group, {})
        scorer = replace(scorer, **{part: own.build(request, "scoring")})
        settings[part] = own.origin.identity()
        origins.append(own.origin)
    return Matcher(scorer, found.name, settings, origins, request.config.scoring.unknown_templates)


def _version(scorer: Any, origin: Origin) -> str | None:
    """A class's version speaks neither for its subclasses nor for the values that one of its objects was given."""
    values = getattr(scorer, "__dict__", {})
    if "version" not in {*values, *vars(type(scorer))} or not scorer.version:
        return None
    if origin.is_builtin or origin.code:
        return str(scorer.version)
    return f"{scorer.version} {digest(type(scorer).__qualname__, repr(values or scorer))}"
