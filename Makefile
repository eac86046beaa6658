PYTHON ?= python3
# Tests spend half of their time waiting for servers.
WORKERS ?= $(shell $(PYTHON) -c "import os; print(min(2 * os.cpu_count(), 16))")
BIN = .venv/bin

.PHONY: run test test-lowest lint man starter

run: .venv/installed
	@$(BIN)/python demo.py

# Tests start the command thousands of times, and Python may have been told to keep no bytecode.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q spamfilter
	$(BIN)/pytest -n $(WORKERS) --dist worksteal

# The same tests, with the oldest version of each library that pyproject.toml allows.
# The counts of calls and modules are left out, since they hold only for current versions.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install --quiet uv
	.venv-lowest/bin/python -m uv pip install --quiet --resolution lowest-direct -e '.[meaning,postgresql]'
	.venv-lowest/bin/pip install --quiet --editable '.[dev]'
	.venv-lowest/bin/pytest -n $(WORKERS) --dist worksteal --ignore tests/test_counts.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict spamfilter training demo.py

starter: .venv/installed
	@test -d "$(CORPORA)" || { echo "name the unpacked corpora: make starter CORPORA=FOLDER"; exit 64; }
	$(BIN)/python -m training "$(CORPORA)"

man: .venv/installed-dev
	COLUMNS=10000 $(BIN)/python -m tests.support.manual > spamfilter/spamfilter.1

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
