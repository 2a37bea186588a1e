name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.os }}, ${{ matrix.python }}, ${{ matrix.resolution }}, ${{ matrix.extras }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.13"]
        resolution: [highest]
        extras: ["dask,test,xgboost"]
        include:
          - {os: ubuntu-latest, python: "3.11", resolution: lowest-direct, extras: "dask,test,xgboost"}
          - {os: ubuntu-latest, python: "3.12", resolution: highest, extras: test}
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: ${{ matrix.python }}
          activate-environment: true
      - if: runner.os == 'macOS'
        run: brew install libomp  # xgboost's wheel links to it
      - run: uv pip install --resolution ${{ matrix.resolution }} --editable ".[${{ matrix.extras }}]"
      - run: python -m pytest -q --numprocesses logical --dist loadfile

  lint-and-docs:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make lint docs
