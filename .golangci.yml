version: "2"
run:
  timeout: 40m
linters:
  default: standard
  exclusions:
    presets:
      - std-error-handling
    # Here and not in comments: the cache is shared between checkouts, and would look for those in the first one.
    rules:
      - linters: [staticcheck]
        text: "SA1019: libcni.Conf(FromFile|ListFromConf) "
    paths:
      - web/node_modules
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
