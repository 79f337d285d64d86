- id: mkt-audit
  name: mkt audit
  description: Check the plugins and marketplaces that this repository declares or offers.
  entry: mkt audit --respect-gitignore .
  language: python
  pass_filenames: false
  files: (^|/)(\.claude|\.claude-plugin|skills|commands|agents|hooks)/|(^|/)(\.mcp\.json|mkt\.toml)$

- id: mkt-lock
  name: mkt lock --check
  description: Check that each .claude/mkt.lock is in step with the settings.json beside it.
  entry: python -P -m marketplace.cli.lock_hook
  language: python
  require_serial: true
  files: (^|/)\.claude/(settings\.json|mkt\.lock)$
