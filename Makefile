PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Idle threads must sleep, or they would spin on the cores that the other test processes need.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-slow lint install

demo: install
	run=runs/demo-$$(date +%Y%m%d-%H%M%S) && \
	$(BIN)/pcgen fit --config experiments/quickstart.yaml --run_dir $$run && \
	$(BIN)/pcgen test $$run && \
	echo "Look at $$run/test/dissertation/examples.png. To type the commands above: source $(BIN)/activate"

test: install
	$(PYTEST)

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(VENV)/installed

# Wheels are preferred so that no compiler is needed: the newest fpsample may have none.
$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --prefer-binary --editable '.[dev]'
	touch $@
