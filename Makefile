PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: setup demo test lint bench models lock

setup: $(VENV)/.ready

$(VENV)/.ready: pyproject.toml requirements.txt
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --no-deps --requirement requirements.txt --editable .
	$(VENV)/bin/flowatlas setup
	touch $@

demo: setup
	$(VENV)/bin/flowatlas simulate --output out/demo/city --trips 6000
	$(VENV)/bin/spark-submit jobs/detect_rdmp.py --input out/demo/city/fixes --output out/demo

test: setup
	$(VENV)/bin/pytest

lint: setup
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

bench: setup
	$(VENV)/bin/python benchmarks/night.py
	$(VENV)/bin/python benchmarks/classification.py
	$(VENV)/bin/python benchmarks/planted.py

MODELS := lib/flowatlas/patterns/models

# Makes the shipped weights again, from seed 0.
models: setup
	$(VENV)/bin/flowatlas train-trnet --output out/models/streets
	cp out/models/streets/trnet.safetensors $(MODELS)/streets.safetensors
	for size in 10 25 50; do \
		$(VENV)/bin/flowatlas train-trnet --recipe paper --size $$size --output out/models/paper-$$size && \
		cp out/models/paper-$$size/trnet.safetensors $(MODELS)/paper-$$size.safetensors || exit 1; \
	done

# Needs uv. Pins carry no download addresses.
lock:
	uv pip compile pyproject.toml --extra dev --universal --no-header --no-annotate --quiet -o requirements.txt
