PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lock

demo: .venv
	$(BIN)/python -m launch +sweep=demo

# Many tests wait for other processes, so even two cores have room for three.
test: .venv
	$(BIN)/python -m pytest --numprocesses=3 --dist=worksteal

lint: .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv: .venv/installed

# The stamp is written last, so an interrupted install is done again.
.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info[:2] <= (3, 13) else "discoverlab needs Python 3.11 to 3.13: run make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation -e .
	touch $@

# Needs uv.
lock:
	uv pip compile pyproject.toml --group dev --universal --python-version 3.11 --no-header --no-annotate --quiet -o requirements.lock
