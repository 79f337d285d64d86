- id: mkt-audit
  name: mkt audit
  description: Check the plugins and marketplaces that this repository declares or offers.
  entry: mkt audit .
  language: python
  pass_filenames: false
  files: (^|/)\.claude(-plugin)?/|(^|/)(skills|commands|agents|hooks)/

- id: mkt-lock
  name: mkt lock --check
  description: Check that .claude/mkt.lock is in step with .claude/settings.json.
  entry: mkt lock --check
  language: python
  pass_filenames: false
  files: ^\.claude/(settings\.json|mkt\.lock)$
