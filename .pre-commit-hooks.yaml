- id: tsgbnf-lint
  name: tsgbnf lint
  description: Find grammars that will crash, hang or crawl
  entry: tsgbnf lint
  language: python
  files: (\.gbnf|(^|/)grammar\.json)$
