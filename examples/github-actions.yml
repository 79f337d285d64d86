# Installs the plugins that the repository's settings and mkt.lock name.
# Copy it to .github/workflows/, and set the variable MKT_PACKAGE to git+https://HOST/PATH@TAG.
name: Plugins

on: [push, pull_request]

permissions:
  contents: read

jobs:
  sync:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Install mkt from its URL, since the names on PyPI belong to other projects
        run: pipx install "mkt-marketplace @ ${MKT_PACKAGE:?}"
        env:
          MKT_PACKAGE: ${{ vars.MKT_PACKAGE }}
      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/mkt
          key: mkt-${{ hashFiles('.claude/mkt.lock') }}
          restore-keys: mkt-
      - run: mkt sync --locked --lean --json
        env:
          MKT_CACHE_DIR: ${{ runner.temp }}/mkt
          # A private marketplace in another repository needs a token that can read it.
          GH_TOKEN: ${{ github.token }}
