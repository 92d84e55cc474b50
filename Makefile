PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab setup test lint bench bench-peer gpu notebooks site

lab:  ## Open your own copy of the course in JupyterLab. Pass options to Jupyter as JUPYTER="--port 8890".
	$(PYTHON) run.py lab $(JUPYTER)

setup test lint:
	$(PYTHON) run.py $@

notebooks: setup  ## Run the lessons' .py files, and store their outputs in the .ipynb files.
	$(BIN)/python scripts/build_notebooks.py

site: setup  ## The course, the live demo and the manual, in site/. REPOSITORY=https://github.com/... adds Colab.
	$(BIN)/python -m scripts.site $(if $(REPOSITORY),--repository '$(REPOSITORY)')

bench: setup  ## Every CPU benchmark. Keep the machine quiet meanwhile.
	for name in model steps upright layers geometry rooms inputs viewer live interfaces; do \
		$(BIN)/python -m benchmarks.$$name || exit; \
	done

bench-peer:  ## torch-harmonics is built against one torch, so it gets an environment of its own.
	$(PYTHON) -m venv build/peer
	build/peer/bin/python -m pip install --quiet torch-harmonics -e .
	build/peer/bin/python benchmarks/attention.py
	build/peer/bin/python benchmarks/convolution.py

gpu:  ## Every GPU test and benchmark, with a Python that has a CUDA torch: make gpu PYTHON=.venv/bin/python
	$(PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("This torch sees no GPU.")'
	OMP_NUM_THREADS=2 $(PYTHON) -m pytest -q -n 6 -m cuda tests/ops tests/model tests/rooms/test_cuda.py tests/training/test_cuda.py
	PYTHONPATH=. $(PYTHON) benchmarks/gpu.py
