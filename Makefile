PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
CONDA ?= micromamba
MMDETECTION ?= $(CURDIR)/.venv-mmdetection
PYTORCH3D ?= .venv-pytorch3d

.PHONY: demo test test-slow test-mmdetection test-pytorch3d test-numpy2 lint setup

demo: $(INSTALLED)
	$(BIN)/camoloop run demo

test: $(INSTALLED)
	$(BIN)/pytest

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

test-mmdetection: $(MMDETECTION)/.installed
	$(MMDETECTION)/bin/pytest -m mmdetection tests/detectors/test_conformance.py tests/detectors/test_mmdetection.py

test-pytorch3d: $(PYTORCH3D)/.installed
	$(PYTORCH3D)/bin/pytest -m pytorch3d tests/sim/test_pytorch3d.py

# The nuScenes devkit holds the main environment to NumPy 1.
test-numpy2: $(PYTORCH3D)/.installed
	$(PYTORCH3D)/bin/pytest -k 'not nuscenes' tests/defence tests/envs/test_driving.py tests/evaluation \
		$(addprefix tests/scenarios/test_,clothing.py defending.py running.py) \
		$(addprefix tests/sim/test_,backgrounds.py datasets.py motions.py people.py)

# The package is the repository root, so mypy needs a link with the package's name.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	link=$$(mktemp -d) && ln -s "$(CURDIR)" "$$link/camoloop" && cd "$$link" && \
		"$(abspath $(BIN))/mypy" --config-file camoloop/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" -p camoloop; \
		status=$$?; rm -r "$$link"; exit $$status

setup: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

$(MMDETECTION)/.installed: environment-mmdetection.yml
	$(CONDA) env create --quiet --yes --prefix $(MMDETECTION) --file $<
	$(MMDETECTION)/bin/pip install --no-deps -e .
	touch $@

$(PYTORCH3D)/.installed: tests/requirements-pytorch3d.txt pyproject.toml
	test -x $(PYTORCH3D)/bin/pip || $(PYTHON) -m venv $(PYTORCH3D)
	$(PYTORCH3D)/bin/pip install -r $< -e .
	touch $@
