name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v5
        with:
          node-version-file: package.json
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y libosmesa6 libimage-exiftool-perl
      - run: python run.py setup
      - name: Install Playwright's Chromium
        shell: bash
        run: |
          PATH="$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH"
          python -m playwright install --with-deps chromium
      - run: python run.py lint
      - run: python run.py test
