name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 5 * * 1" # weekly, to meet new releases of the dependencies
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the package is also installed from the checkout's git history
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run

  dependencies:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    continue-on-error: ${{ matrix.advisory }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: lowest versions
            python: "3.11"
            install: --resolution lowest-direct
            test: -W ignore::DeprecationWarning # old libraries call what their own new dependencies deprecate
            advisory: false
          - name: pre-releases
            python: "3.13"
            install: --prerelease allow
            advisory: true
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install uv
      - run: uv venv && uv pip install ${{ matrix.install }} -e ".[test]"
      - run: .venv/bin/pytest ${{ matrix.test }}
