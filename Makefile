# Each target makes its own environment in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test live lint install

demo: $(VENV)/.installed
	@$(BIN)/source-airtable-native demo

install: $(VENV)/.installed

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal

# The only target that calls Airtable. CONTRIBUTING.md says what it needs and writes.
live: $(VENV)/.installed-dev
	@$(BIN)/python -m tests.contract.live

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e ".[files]"
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e ".[dev,all]"
	@touch $@ $(VENV)/.installed
