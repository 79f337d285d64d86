# Upgrades mkt.lock each week, and opens a pull request that shows what changed as text.
# Copy it to .github/workflows/, and set the variable MKT_PACKAGE to git+https://HOST/PATH@TAG.
# In the repository's settings, allow Actions to create pull requests.
name: Upgrade plugins

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

jobs:
  upgrade:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Install mkt from its URL, since the names on PyPI belong to other projects
        run: pipx install "mkt-marketplace @ ${MKT_PACKAGE:?}"
        env:
          MKT_PACKAGE: ${{ vars.MKT_PACKAGE }}
      - name: Upgrade the lock and propose it
        env:
          # A private marketplace in another repository needs a token that can read it.
          GH_TOKEN: ${{ github.token }}
        run: |
          # Publishers' text stays out of the log, where it could pass for a workflow command.
          mkt lock --upgrade --json > "$RUNNER_TEMP/upgrade.json"
          if git diff --quiet; then exit 0; fi
          mkt diff --lock HEAD --format markdown > "$RUNNER_TEMP/review.md"
          git switch --create mkt-upgrade
          git -c user.name=mkt -c user.email=mkt@example.invalid commit --all --message "Upgrade plugins"
          git push --force origin mkt-upgrade
          if [ -n "$(gh pr list --head mkt-upgrade --json number --jq '.[].number')" ]; then
            gh pr edit mkt-upgrade --body-file "$RUNNER_TEMP/review.md"
          else
            gh pr create --head mkt-upgrade --title "Upgrade plugins" --body-file "$RUNNER_TEMP/review.md"
          fi
