PYTHON ?= python3
BIN := .venv/bin
# Tests and benchmarks start hundreds of processes, which must not each compile what they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench clis pins

demo: .venv/core
	$(BIN)/rootstep demo

test: .venv/dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python -m benchmarks

clis: .venv/dev
	$(BIN)/python -m tests.clis .venv/npm --install

pins: $(BIN)/uv
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --group dev --group bench \
		--universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv==0.13.15

.venv/core: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -c constraints.txt -e .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install -q -p .venv -c constraints.txt -e . -r pyproject.toml --all-extras --group dev
	touch $@

.venv/bench: .venv/dev
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -c constraints.txt --group bench
	touch $@
