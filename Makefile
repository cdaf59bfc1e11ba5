# Each target installs what it needs into .venv.
PYTHON ?= python3
BIN = .venv/bin
# The trackers pull in opencv-python, which overwrites the headless build and needs display libraries.
ONE_OPENCV = $(BIN)/pip uninstall -y opencv-python && $(BIN)/pip install --force-reinstall --no-deps opencv-python-headless

.PHONY: demo test lint install video

demo: .venv/installed
	$(BIN)/baseline demo

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

# Always runs, so that it also repairs an OpenCV that a later install has broken.
video: | $(BIN)/pip
	$(BIN)/pip install -e ".[video]"
	$(ONE_OPENCV)
	$(BIN)/python -c "import baseline.core.opencv, trackers, trackeval"
	touch .venv/installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml setup.py | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml setup.py | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	$(ONE_OPENCV)
	touch $@ .venv/installed
