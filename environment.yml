# From the root of a checkout: micromamba create -f environment.yml
# conda-forge gives Python, and pip the libraries, whose newest releases reach PyPI first.
name: so3uformer
channels:
  - conda-forge
dependencies:
  - python>=3.14
  - pip
  - pip:
      - -e .[lab,photo]
