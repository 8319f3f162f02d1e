# Who may see which region. It is published to no one.
contract: hr/access
version: 1
owner: shop
binding: {parquet: data/access/}
publish: []
expose:
  - {name: user, type: utf8}
  - {name: region, type: utf8}
