# Each target installs what it needs into .venv.
PYTHON ?= python3
BIN = .venv/bin
# The trackers and insightface pull in opencv-python, which overwrites the headless build and needs display libraries.
ONE_OPENCV = $(BIN)/pip uninstall -y opencv-python && $(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
LOWEST ?= .venv-lowest
PINS = grep -oE '"[A-Za-z0-9_.-]+(\[[a-z,]+\])?>=[0-9.]+' | sed -E 's/"//; s/\[.*\]//; s/>=/==/'
CORE_TESTS ?= $(patsubst %,tests/test_%.py,images deep_pictures damaged_jpegs gpu_stand_ins old_checkpoints geometry tables evaluation stages)
EXTRA_TESTS ?= $(patsubst %,tests/test_%.py,models scrfd cluster notebooks) \
	-k "presets or yunet_equals or onnx_export or group_normalisation or takes_a_client or test_notebooks"
VIDEO_TESTS ?= tests/test_video_times.py tests/test_track_starts_and_distractors.py

.PHONY: demo test test-lowest lint install video peer

demo: .venv/installed
	$(BIN)/baseline demo

test: .venv/installed-dev
	$(BIN)/pytest

# Pins every lower bound of pyproject.toml in a second environment. The video extra comes last: its
# packages raise NumPy and Matplotlib.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install uv
	sed -n '/^\[project\]/,$$p' pyproject.toml | $(PINS) > $(LOWEST)/pins.txt
	$(LOWEST)/bin/uv pip install -p $(LOWEST) -c $(LOWEST)/pins.txt -e ".[onnx,cluster,notebook]" pytest hypothesis
	$(LOWEST)/bin/pytest $(CORE_TESTS)
	$(LOWEST)/bin/pytest $(EXTRA_TESTS)
	grep '^video' pyproject.toml | $(PINS) > $(LOWEST)/video-pins.txt
	echo opencv-python > $(LOWEST)/excluded.txt
	$(LOWEST)/bin/uv pip install -p $(LOWEST) -c $(LOWEST)/video-pins.txt --excludes $(LOWEST)/excluded.txt -e ".[video]"
	$(LOWEST)/bin/pytest $(VIDEO_TESTS)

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

peer: | $(BIN)/pip
	$(BIN)/pip install -e ".[peer]"
	$(ONE_OPENCV)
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
