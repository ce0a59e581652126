PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-long check install

run: .venv/installed
	$(BIN)/loanscore demo

# The tests sync thousands of small commits. So their files go in memory, where 8 GB of it is free.
test: TMPDIR ?= $(shell df -Pk /dev/shm 2> /dev/null | awk 'NR == 2 && $$4 > 8000000 { print "/dev/shm" }')
test: .venv/installed-dev
	TMPDIR=$(TMPDIR) $(BIN)/pytest -n 2 --dist loadfile -o tmp_path_retention_policy=failed

# Crashes, load, browsers, clusters and the image. docs/development.md lists what they need.
test-long: .venv/installed-dev .venv/axe .venv/clients-kserve .venv/clients-mlserver
	$(BIN)/pytest -m long

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

# Other projects' clients, whose requirements are at odds with ours and with each other's.
.venv/clients-%: tests/long/clients/%.txt | .venv/installed
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet -r $< || (rm -r $@; false)

.venv/axe: | .venv/installed
	npm install --silent --no-package-lock --prefix $@ axe-core@4.14.1

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
