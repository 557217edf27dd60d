PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-all test-lowest lint

# make run ARGS="--seed 1"
run: $(VENV)/.run
	$(BIN)/python main.py --method DQN_Dyna --game RandDistShift-v0 $(ARGS)

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-all: $(VENV)/.dev
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

# Each requirement at its lower bound, laid over .venv.
test-lowest: $(VENV)/.lowest
	PYTHONPATH=$(abspath $(VENV))/lowest $(BIN)/python -m pytest -m lowest \
		$$(grep -l mark.lowest tests/*.py) $(ARGS)

# The checkout is the package `dyna_dqn`, which mypy and import-linter can only see through a link.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	bin="$$(cd $(BIN) && pwd)" && folder="$$(mktemp -d)" && trap 'rm -r "$$folder"' EXIT && \
	cd "$$folder" && ln -s "$(CURDIR)" dyna_dqn && \
	"$$bin/mypy" --config-file dyna_dqn/pyproject.toml --cache-dir dyna_dqn/.mypy_cache \
		--explicit-package-bases --exclude '^dyna_dqn/(tests|build|runs)/' dyna_dqn && \
	"$$bin/lint-imports" --no-cache dyna_dqn/pyproject.toml

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 13) else \
	"dyna-dqn needs Python 3.11 or 3.12: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

$(VENV)/.dev: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -e '.[dev]'
	touch $@

$(VENV)/.lowest: $(VENV)/.dev
	rm -rf $(VENV)/lowest
	$(BIN)/python -m pip install --quiet --no-compile --no-deps --target $(VENV)/lowest \
		$$(sed -n 's/,<.*//; s/>=/==/p' requirements.txt)
	touch $@
