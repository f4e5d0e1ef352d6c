PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint docs

demo: .venv/.installed
	$(BIN)/hsiscale demo --overwrite

test: .venv/.installed
	$(BIN)/pytest --numprocesses 2

test-slow: .venv/.installed
	$(BIN)/pytest --numprocesses 2 -m slow

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable '.[docs]'
	$(BIN)/pytest --numprocesses 2 -m manual
	$(BIN)/mkdocs build --strict

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	touch $@
