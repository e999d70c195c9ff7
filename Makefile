PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15

.PHONY: install demo airflow lint test test-slow bench requirements

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.txt --editable .
	$(BIN)/python -m clinical_scd2.runtime
	touch $@

demo: install
	@$(BIN)/python -m tools.laptop demo

airflow: install
	@exec $(BIN)/python -m tools.laptop serve

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(PYTEST)

test-slow: install
	$(PYTEST) -m slow

bench: install
	$(BIN)/python -m benchmarks.run $(BENCH)

# After a change to the dependencies in pyproject.toml.
requirements:
	$(BIN)/uv pip compile --quiet --no-annotate --no-header --python-version 3.11 --universal --extra dev \
		--no-emit-package clinical-scd2 --output-file requirements.txt pyproject.toml
