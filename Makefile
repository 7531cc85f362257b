PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Idle threads must sleep, or they would spin on the cores that the other test processes need.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-slow lint bench gpu results install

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

# ONLY="emd metrics" measures those parts alone. DATA=ModelNet10 puts real meshes in place of generated ones.
BENCH = $(BIN)/python -m benchmarks --only $(ONLY) $(if $(DATA),--meshes "$(DATA)")

bench: install
	$(BENCH)

# The benchmarks run even if a test fails, as a GPU may be hard to come by again.
gpu: install
	@$(BIN)/python -c "import sys, torch; \
	torch.cuda.is_available() or sys.exit('make gpu needs a CUDA device. To see why there is none: pcgen doctor')"
	$(BIN)/pcgen doctor
	$(PYTEST) -m gpu; tests=$$?; $(BENCH) --device cuda && exit $$tests

# docs/results.md explains the variables.
results: install
	set -f; $(BIN)/python -m leaderboard --rows $(ROWS) --seeds $(SEEDS) $(if $(MINUTES),--minutes $(MINUTES)) \
	$(if $(MODELNET10),--modelnet10 "$(MODELNET10)") $(if $(MODELNET40),--modelnet40 "$(MODELNET40)") \
	$(if $(filter-out 0,$(RERUN)),--rerun)

install: $(VENV)/installed

# Wheels are preferred so that no compiler is needed: the newest fpsample may have none.
$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --prefer-binary --editable '.[dev]'
	touch $@
