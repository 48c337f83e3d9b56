PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
READY_TO_DEVELOP := .venv/.ready-to-develop
CLIENT := .venv/.client

.DEFAULT_GOAL := help
.PHONY: help run demo test integration lint format bench faults requirements

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@echo '  Options go in ARGS, as in: make run ARGS="--port 8080"'

run: $(CLIENT) ## Serve on http://127.0.0.1:8000
	@exec $(BIN)/spendweb up $(ARGS)

demo: $(CLIENT) ## Serve a made-up organisation, on separate data
	@exec $(BIN)/spendweb up --demo $(ARGS)

test: lint $(CLIENT) ## Run every check and test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --ignore tests/integration $(ARGS)

integration: $(READY_TO_DEVELOP) $(CLIENT) ## Test with real programs: nginx, an OpenID provider, a mail server and more
	$(BIN)/pytest tests/integration -rs $(ARGS)

lint: $(READY_TO_DEVELOP) ## Check style, types, import layers and migrations
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check --quiet
	$(BIN)/lint-imports --no-logo
	$(NO_SERVERS) $(BIN)/mypy
	$(NO_SERVERS) PYTHONWARNINGS='ignore:Got an error checking' $(BIN)/python manage.py makemigrations --check --dry-run

format: $(READY_TO_DEVELOP) ## Sort imports and format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/djlint templates --reformat --quiet || true  # It exits with 1 when it changed a file.

bench: $(READY_TO_DEVELOP) ## Measure speed and memory
	$(BIN)/python -m benchmarks $(ARGS)

faults: $(READY_TO_DEVELOP) ## Kill each process again and again during ingest, then check that nothing is lost
	$(BIN)/pytest tests/spendweb/runner/test_faults.py --capture no --fault-rounds 5 $(ARGS)

requirements: $(READY_TO_DEVELOP) ## Pin the dependencies of pyproject.toml; ARGS=--upgrade takes newer ones
	$(COMPILE) --output-file requirements.txt $(ARGS)
	$(COMPILE) --extra dev --constraints requirements.txt --output-file requirements-dev.txt $(ARGS)

# Enough for Django to load, and the way to no real server.
NO_SERVERS := SPENDWEB_SECRET_KEY=unused SPENDWEB_PUBLIC_URL= SPENDWEB_REDIS_URL=unix:///dev/null \
	SPENDWEB_DATABASE_URL='postgresql:///none?host=/dev/null'
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-annotate \
	--custom-compile-command 'make requirements'

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Spendweb needs Python 3.11 or newer. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

$(READY): pyproject.toml requirements.txt | $(BIN)/pip
	@echo 'Installing the dependencies into .venv'
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.txt --editable . hatchling
	@touch $@

# The laptop client that the server offers for download.
$(CLIENT): $(READY) $(wildcard client/*.*) $(shell find ingest -name '*.py')
	@$(BIN)/python client/build.py >/dev/null
	@touch $@

$(READY_TO_DEVELOP): $(READY) requirements-dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
	@touch $@
