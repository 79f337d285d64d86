# Moves a catalog's pinned entries each week, and opens a pull request with the review text.
# Copy it to .github/workflows/, and set the variable MKT_PACKAGE to git+https://HOST/PATH@TAG.
# In the repository's settings, allow Actions to create pull requests.
name: Update the catalog

on:
  schedule:
    - cron: "43 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

jobs:
  update:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Install mkt from its URL, since the names on PyPI belong to other projects
        run: pipx install "mkt-marketplace @ ${MKT_PACKAGE:?}"
        env:
          MKT_PACKAGE: ${{ vars.MKT_PACKAGE }}
      - name: Update the entries and propose that
        env:
          # A private upstream needs a token that can read it.
          GH_TOKEN: ${{ github.token }}
        run: |
          # From here on, publishers' text in the log cannot pass for a workflow command.
          echo "::stop-commands::$(openssl rand -hex 16)"
          review="$RUNNER_TEMP/review.md" status=0
          # An entry that is held back fails the job, but only after the others are proposed.
          mkt catalog update --format markdown > "$review" || status=$?
          cat "$review" >> "$GITHUB_STEP_SUMMARY"
          # A vendored plugin can have files that its own .gitignore names.
          git add --all --force
          if git diff --cached --quiet; then exit "$status"; fi
          git switch --create mkt-catalog
          git -c user.name=mkt -c user.email=mkt@example.invalid commit --message "Update plugins"
          git push --force origin mkt-catalog
          if [ -n "$(gh pr list --head mkt-catalog --json number --jq '.[].number')" ]; then
            gh pr edit mkt-catalog --body-file "$review"
          else
            gh pr create --head mkt-catalog --title "Update plugins" --body-file "$review"
          fi
          exit "$status"
