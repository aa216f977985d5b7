PYTHON ?= python3
VENV ?= .venv
CORES ?= all
RESULTS ?= results
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test test-slurm test-install lint bench reproduction

demo: $(INSTALLED)
	$(BIN)/snakemake --cores $(CORES) --configfile config/quick.yaml --quiet rules

test: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 8 --dist loadfile

# Needs root, and Debian or Ubuntu.
test-slurm: $(INSTALLED)
	tests/cluster/fetch-slurm .cache/slurm
	unshare --net --uts $(BIN)/pytest -m slurm tests/cluster

test-install: $(INSTALLED)
	$(BIN)/pytest -m install tests/install

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.steps $(ARGS)

reproduction: $(INSTALLED)
	$(BIN)/python docs/reproduction/refresh.py "$(RESULTS)"

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
