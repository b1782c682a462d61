PYTHON ?= python3
VENV ?= .venv
PINS ?=
# The oldest release that pyproject.toml allows of each dependency.
FLOORS = $(shell grep -v -e python_version -e '^requires' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+' | sed 's/>=/==/')
RUN = .ci/with-java $(VENV)/bin
PYTEST = $(RUN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo test matrix benchmark

demo: $(VENV)/installed
	$(RUN)/python examples/demo.py

test: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	$(PYTEST)

# PySpark 3.5 predates pandas 3, and Java after 17.
matrix: test
	$(MAKE) pytest VENV=.venv-pandas2 PINS="'pandas<3'"
	NEWEST_JAVA=17 $(MAKE) pytest VENV=.venv-spark3 PINS="'pyspark==3.5.*' 'pandas<3'"
	NEWEST_JAVA=17 $(MAKE) pytest VENV=.venv-floors PINS="$(FLOORS)"

.PHONY: pytest
pytest: $(VENV)/installed
	$(PYTEST)

benchmark: $(VENV)/installed
	$(VENV)/bin/uv pip install --quiet --python $(VENV) --group benchmark
	$(RUN)/python benchmarks/speed.py $(ARGS)

$(VENV)/installed: pyproject.toml
	.ci/with-java true
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet uv
	$(VENV)/bin/uv pip install --quiet --compile-bytecode --python $(VENV) --editable '.[report,xlsx]' --group test $(PINS)
	$(VENV)/bin/python -m compileall -q src  # or every Spark worker may compile it anew
	touch $@
