"""The package layout. Everything else is in pyproject.toml."""

from glob import glob

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["baseline", "baseline.*"]), "baseline.configs", "baseline.configs.verification"],
    package_dir={"baseline.configs": "configs"},
    package_data={"": ["*.toml", "*.png", "*.md", "*.html", "*.css", "*.js", "py.typed"]},
    scripts=sorted(glob("scripts/*.py")),
)
