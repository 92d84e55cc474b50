# From the root of a checkout: micromamba create -f environment.yml
name: so3uformer
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - pytorch>=2.11
  - cyclopts>=4.5
  - filelock>=3.12
  - jaxtyping>=0.2.36
  - lazy-loader>=0.4
  - numba>=0.61
  - numpy>=2.0
  - pillow>=11.3
  - pillow-heif>=1.0
  - safetensors>=0.4
  - scipy>=1.15
  - tqdm>=4.66
  - anywidget>=0.9
  - ipywidgets>=8.1
  - jupyterlab>=4.2
  - jupytext>=1.16
  - matplotlib-base>=3.9
  - plotly>=6.0
  - pyvista>=0.45
  - huggingface_hub>=0.30
  - nbval
  - trimesh
  - pip
  - pip:
      - -e .
