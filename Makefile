PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
COUNT ?= 10000

.PHONY: run test lint docs soak notebooks test-gpu

run: $(VENV)/installed-core
	$(BIN)/croton train lenet

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n auto

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed-dev
	$(BIN)/python docs/reference.py

# Random graphs against the interpreter, with guard pages around every buffer.
soak: $(VENV)/installed-dev
	$(BIN)/python tests/soak.py $(COUNT)

notebooks: $(VENV)/installed-notebooks
	$(BIN)/jupyter lab tutorials

# Needs a GPU, and a CUDA build of PyTorch in the environment.
test-gpu: $(VENV)/installed-dev
	CROTON_TEST_DEVICE=cuda $(BIN)/pytest -q -n 4 tests/cuda
	CROTON_TF32=0 $(BIN)/croton bench steps kmeans-assign gemm:m=4096,k=4096,n=4096 --device cuda --peers torch

# installed-core has no extras, and installed-NAME has the extra NAME.
$(VENV)/installed-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
