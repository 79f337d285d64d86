name: Test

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
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: npm install --global @anthropic-ai/claude-code@2.1.358
      - run: python -m pip install '.[lint]'
      - run: mypy --python-version 3.11
      - name: Install, lock, sync, verify, undo and audit, with Claude Code as judge
        run: python scripts/smoke anthropics/claude-plugins-official code-review
      - name: Run the quick tier, whose helpers need a POSIX system
        if: runner.os != 'Windows'
        run: scripts/test --quick
