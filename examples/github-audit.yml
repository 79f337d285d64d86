# Fails a pull request that brings a new error, and shows all findings as code scanning alerts.
# Copy it to .github/workflows/, and set the variable MKT_PACKAGE to git+https://HOST/PATH@TAG.
# It takes its rules from .github/mkt.toml, if there is one.
name: Audit plugins

on:
  pull_request:
  push:
    branches: [main]

permissions:
  actions: read # for the upload, in a private repository
  contents: read
  security-events: write

jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Install mkt from its URL, since the names on PyPI belong to other projects
        run: pipx install "mkt-marketplace @ ${MKT_PACKAGE:?}"
        env:
          MKT_PACKAGE: ${{ vars.MKT_PACKAGE }}
      - name: Audit the base
        run: |
          # A pull request is checked out as a merge into its base. A push is its own base.
          head=$(git rev-parse HEAD)
          if [ "$GITHUB_EVENT_NAME" = pull_request ]; then git switch --quiet --detach HEAD^; fi
          # The rules are the base's, so that a change cannot waive its own findings.
          touch "$RUNNER_TEMP/mkt.toml"
          if [ -f .github/mkt.toml ]; then cp .github/mkt.toml "$RUNNER_TEMP/mkt.toml"; fi
          mkt audit . --rules "$RUNNER_TEMP/mkt.toml" --fail-on never -o "$RUNNER_TEMP/base.json"
          git switch --quiet --detach "$head"
      - name: Fail on new errors
        run: >-
          mkt audit . --rules "$RUNNER_TEMP/mkt.toml" --baseline "$RUNNER_TEMP/base.json"
          -o "$RUNNER_TEMP/all.sarif"
      - name: Leave out waived findings, for which GitHub would raise alerts
        if: ${{ !cancelled() }}
        run: >-
          jq 'del(.runs[].results[] | select(.suppressions[0]))' "$RUNNER_TEMP/all.sarif"
          > "$RUNNER_TEMP/alerts.sarif"
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: ${{ runner.temp }}/alerts.sarif
          category: mkt
