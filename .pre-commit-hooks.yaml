- id: tsgbnf-lint
  name: tsgbnf lint
  description: Find grammars that will crash, hang or crawl
  entry: tsgbnf lint --changed
  language: python
  files: (?i)(\.(gbnf|lark|toml)|(^|/)grammar\.json)$
  require_serial: true
