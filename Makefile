PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# Test processes share the cores, where OpenMP threads that spin while they wait only get in the way.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/python -m pytest

.PHONY: lab setup test lint bench bench-peer gpu notebooks site

lab: $(READY)  ## Open your own copy of the course in JupyterLab. Pass options to Jupyter as JUPYTER="--port 8890".
	$(BIN)/sphereviz lab so3uformer-lab $(JUPYTER)

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[lab,photo,onnx,dev]'
	@echo "Compiling the CPU kernels, once."
	$(BIN)/python -c 'import so3uformer as so3; so3.load("steered").predict(so3.Rooms(1, rank=6)[0].rgb)'
	touch $@

test: $(READY) node_modules
	npm test --silent
	$(PYTEST) -n 2 --dist loadfile -m 'not browser'
	$(PYTEST) -m browser
	$(PYTEST) --nbval-lax --nbval-current-env notebooks/*.ipynb

node_modules: package-lock.json  # for the checks of the JavaScript, and for the site
	npm ci --no-audit --no-fund --loglevel=error
	touch $@

lint: $(READY) node_modules
	npm run --silent lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

notebooks: $(READY)  ## Run the lessons' .py files, and store their outputs in the .ipynb files.
	$(BIN)/python scripts/build_notebooks.py

site: $(READY)  ## The course as web pages that work offline, in site/.
	$(BIN)/python scripts/build_site.py

bench: $(READY)  ## Every CPU benchmark. Keep the machine quiet meanwhile.
	for name in model steps upright geometry rooms inputs viewer interfaces; do $(BIN)/python -m benchmarks.$$name || exit; done

bench-peer:  ## torch-harmonics needs a newer torch than ours, so it gets an environment of its own.
	$(PYTHON) -m venv build/peer
	build/peer/bin/python -m pip install --quiet torch==2.14.1 torch-harmonics -e .
	build/peer/bin/python benchmarks/attention.py
	build/peer/bin/python benchmarks/convolution.py

gpu:  ## Every GPU test and benchmark, with a Python that has a CUDA torch: make gpu PYTHON=.venv/bin/python
	$(PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("This torch sees no GPU.")'
	OMP_NUM_THREADS=2 $(PYTHON) -m pytest -q -n 6 -m cuda tests/ops tests/model tests/rooms/test_cuda.py tests/training/test_cuda.py
	PYTHONPATH=. $(PYTHON) benchmarks/gpu.py
