SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c '$(SUPPORTED)' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
WORKERS := --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15
PYTEST := $(BIN)/pytest $(WORKERS)
SPARK_3 := $(BIN)/python tests/support/spark35.py $(WORKERS)
CORE_TESTS := $(addprefix tests/,compare frames intake job ledger queries replay run)

.PHONY: install spark demo airflow web lint test test-slow test-servers test-spark-4 test-spark-3 test-spark-3-ansi \
	bench requirements

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	test -x $(BIN)/python || $(or $(PYTHON),$(error Install Python 3.11, 3.12 or 3.13, or set PYTHON)) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.txt --editable .
	$(BIN)/python -m compileall -q jobs
	touch $@

# Java, Delta's jars and the JVM's class archive. Sail needs none of them.
spark: .venv/spark-ready

.venv/spark-ready: .venv/installed
	$(BIN)/python -m clinical_scd2.runtime
	touch $@

demo: spark
	@$(BIN)/python -m tools.laptop demo

airflow: install
	@exec $(BIN)/python -m tools.laptop serve

web: install
	@exec $(BIN)/python -m tools.laptop web

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint spark
	$(PYTEST)

# The core tests are dealt out, so that each runs on one of the three Sparks. `make --keep-going` runs all parts.
test-slow: test-servers test-spark-4 test-spark-3 test-spark-3-ansi

test-servers: spark
	$(PYTEST) -m slow

test-spark-4: spark
	$(PYTEST) --engine spark --cluster-defaults --share $(or $(SHARE),1/3) $(CORE_TESTS)

test-spark-3: spark
	$(SPARK_3) --ansi false --share $(or $(SHARE),2/3) $(CORE_TESTS)

test-spark-3-ansi: spark
	$(SPARK_3) --ansi true --share $(or $(SHARE),3/3) $(CORE_TESTS)

bench: spark
	$(BIN)/python -m benchmarks.run $(BENCH)

# After a change to the dependencies in pyproject.toml.
requirements:
	$(BIN)/uv pip compile --quiet --no-annotate --no-header --python-version 3.11 --universal --extra dev \
		--no-emit-package clinical-scd2 --output-file requirements.txt pyproject.toml
