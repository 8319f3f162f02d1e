shared:
  columns: {id: int64, boss: int64, email: utf8, a: utf8, b: utf8, a_b: utf8, tags: list<int64>}

cases:
  - {name: not a mapping, contract: {keys: [id]}, diagnostics: [Document]}
  - {name: an unknown kind, contract: {keys: {primery: [id]}}, diagnostics: [Document]}
  - {name: a primary key that is no list, contract: {keys: {primary: id}}, diagnostics: [Document]}
  - {name: no columns, contract: {keys: {primary: [], unique: [[]]}}, diagnostics: [Document, Document]}
  - {name: a flat list of unique keys, contract: {keys: {unique: [email]}}, diagnostics: [Document]}
  - {name: an unknown column, contract: {keys: {primary: [idd], unique: [[a, c]]}}, diagnostics: [UnknownColumn, UnknownColumn]}
  - {name: a column twice, contract: {keys: {primary: [id, ID]}}, diagnostics: [Key]}
  - {name: a key twice, contract: {keys: {unique: [[email], [EMAIL]]}}, diagnostics: [Key]}
  - {name: a list as a key, contract: {keys: {unique: [[tags]]}}, diagnostics: [BadType]}
  - {name: a foreign key with no parent, contract: {keys: {foreign: [{columns: [boss]}]}}, diagnostics: [Document]}
  - {name: a foreign key with no columns, contract: {keys: {foreign: [{references: t}]}}, diagnostics: [Document]}
  - {name: a parent with no name, contract: {keys: {foreign: [{columns: [boss], references: ""}]}}, diagnostics: [Document]}
  - {name: more columns than its parent's, contract: {keys: {foreign: [{columns: [a, b], references: p, to: [a]}]}}, diagnostics: [Key]}
  - {name: itself with no primary key, contract: {keys: {foreign: [{columns: [boss], references: t}]}}, diagnostics: [Key]}
  - {name: itself by an unknown column, contract: {keys: {foreign: [{columns: [boss], references: t, to: [idd]}]}}, diagnostics: [UnknownColumn]}
  - {name: itself by another type, contract: {keys: {primary: [id], foreign: [{columns: [email], references: t}]}}, diagnostics: [Key]}
  - {name: itself by a wider key, contract: {keys: {primary: [id, a], foreign: [{columns: [boss], references: t}]}}, diagnostics: [Key]}
  - name: a rule with a key's id
    contract: {keys: {primary: [id], unique: [[a, b], [a_b]]}}
    rules:
      - {id: primary_key, op: assert, expr: row.id > 0, on_fail: drop}
      - {id: unique_a_b_2, op: admit, expr: row.id > 0}
    diagnostics: [DuplicateRuleId primary_key, DuplicateRuleId unique_a_b_2]
  - name: a child with another primary key
    parents: [{contract: p, keys: {primary: [id]}}]
    contract: {inherits: p, binding: null, keys: {primary: [email]}}
    diagnostics: [Inheritance]
  - name: a child may repeat a key, add one, and refer to its ancestor
    parents: [{contract: p, keys: {primary: [id]}}]
    contract: {inherits: p, binding: null, keys: {primary: [id], unique: [[email]], foreign: [{columns: [boss], references: p}]}}
    warnings: []
