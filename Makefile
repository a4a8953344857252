UV := .tools/bin/uv
BIN := .venv/bin
PYTHON ?= python3

.PHONY: install demo test lint lock

install: .venv/installed

demo: install
	$(BIN)/callstream demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml --output-file requirements.lock

# Debian's Python comes with pip or venv only if they were installed, so either will do.
$(UV):
	$(PYTHON) -m pip install --quiet --target .tools uv \
		|| { $(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv; }

.venv/installed: pyproject.toml requirements.lock | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip sync --python .venv --compile-bytecode requirements.lock
	$(UV) pip install --quiet --python .venv --no-deps --editable .
	touch $@
