- {op: remove, path: /spec/replicas}
- {op: remove, path: /spec/strategy}
- {op: replace, path: /spec/template/spec/volumes/0, value: {name: data, emptyDir: {}}}
- op: add
  path: /spec/template/spec/containers/0/env/-
  value:
    name: MDHIVE_DATABASE
    valueFrom: {secretKeyRef: {name: mdhive, key: database-url}}
