PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/installed
CHAPTERS := $(filter-out book/assignments/%,$(wildcard book/*.ipynb book/*/*.ipynb))

# Notebooks must run on the kernel in .venv, whatever else is installed.
export PATH := $(CURDIR)/$(BIN):$(PATH)
export JUPYTER_PREFER_ENV_PATH := 1

NBVAL := --nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg

.PHONY: book test other-blas browser binder outputs clean

book: $(READY)
	$(BIN)/jupyter-book build . --all --warningiserror --nitpick --keep-going

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest tests rdml --doctest-modules $(CHAPTERS) $(NBVAL)

# Run the chapters on the kernels that OpenBLAS has for an old x86 processor, which
# round differently. No printed result may depend on that.
other-blas: $(READY)
	OPENBLAS_CORETYPE=Nehalem $(BIN)/pytest $(CHAPTERS) tests/test_stored.py $(NBVAL)

# Open every page in Chromium, as built and in JupyterLab. Needs npm for MathJax.
browser: book .venv/mathjax
	$(BIN)/pytest tests/browser.py tests/jupyterlab.py

.venv/mathjax: | $(READY)
	npm install --silent --no-audit --prefix $@ mathjax@3.2.2

# Create Binder's environment, and run chapters in it. Needs Linux and micromamba.
binder:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv/binder --file environment.yml
	micromamba run --prefix $(CURDIR)/.venv/binder python -m pytest tests/binder.py

# Store new outputs in the chapters, after a change that was meant to alter them.
outputs: $(READY)
	$(BIN)/python book/store_outputs.py $(CHAPTERS)

clean:
	rm -rf _build

$(READY): .python-version requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
