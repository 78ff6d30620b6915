PYTHON ?= python3
VENV ?= .venv
# Preferred, not needed: one that the environment has stays, and where this has no build pip chooses.
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
DEMO := distilbert/distilbert-base-uncased-finetuned-sst-2-english --texts examples/tickets.csv
DEMO_OUT ?= runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: install demo test test-slow lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip show --quiet torch 2>/dev/null || $(BIN)/pip install --quiet '$(TORCH)' || \
		echo 'Going on with another torch.'
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/unskew audit $(DEMO) --out $(DEMO_OUT)/audit
	$(BIN)/unskew repair $(DEMO) --out $(DEMO_OUT)/repair
	$(BIN)/unskew export $(DEMO_OUT)/repair --out $(DEMO_OUT)/model
	@echo 'Open $(DEMO_OUT)/repair/report.html'

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
