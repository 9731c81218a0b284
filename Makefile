PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --config-settings editable_mode=compat
TESTED_TORCH := $(shell sed -n 's/.*"\(torch==.*\)".*/\1/p' pyproject.toml)
TESTS ?= -n 2 --dist worksteal
# Packages that test-lowest takes at their usual version, as in NOT_LOWEST=torch.
NOT_LOWEST ?=

.PHONY: demo test lint reference test-lowest

demo: .venv/.product
	$(BIN)/python -m ozone.run --demo

test: .venv/.installed
	$(BIN)/python -m pytest $(TESTS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/.installed
	$(BIN)/python docs/reference.py

# The tests, with each dependency at exactly the lower bound that pyproject.toml declares.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	sed -n 's/^ *"\([^"]*\)>=\([0-9.]*\)",$$/\1==\2/p' pyproject.toml \
		| grep -v -e '^$$' $(NOT_LOWEST:%=-e '^%==') > .venv-lowest/bounds.txt
	.venv-lowest/bin/python $(INSTALL) -r .venv-lowest/bounds.txt \
		$(if $(filter torch,$(NOT_LOWEST)),$(TESTED_TORCH)) -e . hypothesis playwright pytest pytest-xdist
	.venv-lowest/bin/python -m pytest $(TESTS)

.venv/pyvenv.cfg:
	$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('Python 3.11 or later is needed: make PYTHON=python3.12')"
	$(PYTHON) -m venv .venv

# The tests' torch spares a second large download later, but any recent one will do.
.venv/.product: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install $(TESTED_TORCH) || echo "Taking the newest torch for this Python."
	$(BIN)/python $(INSTALL) -e .
	touch $@

.venv/.installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python $(INSTALL) -e ".[dev]"
	touch $@ .venv/.product
