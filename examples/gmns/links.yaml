# The road links of a GMNS network, such as the Lima example of github.com/zephyr-data-specs/GMNS.
contract: gmns/links
version: 1.0.0
owner: city
description: Road links, shared with the agencies that maintain them
binding: {parquet: store/links/, partitioned_by: [facility_type]}
expose:
  - {name: link_id, type: utf8}
  - {name: name, type: utf8, description: Hashed for all but the city's own staff}
  - {name: from_node_id, type: int64}
  - {name: to_node_id, type: int64}
  - {name: facility_type, type: utf8}
  - {name: length, type: int64, description: In feet}
  - {name: lanes, type: int32}
  - {name: free_speed, type: int64, description: In miles an hour}
  - {name: capacity, type: int64, description: Vehicles an hour in each lane; null for all but planners}
rules:
  - {id: transport_work, op: decide, expr: "ctx.purpose in ['planning', 'maintenance']", message: For transport work only}
  - id: own_roads
    op: admit
    expr: ctx.tenant == 'city' || (ctx.tenant == 'state' && row.facility_type in ['freeway', 'highway', 'on-ramp'])
  - {id: no_loops, op: assert, expr: row.from_node_id != row.to_node_id, on_fail: deny}
  - {id: long_enough, op: assert, expr: row.length >= 50, on_fail: drop}
  - {id: plausible_speed, op: assert, expr: row.free_speed >= 15 && row.free_speed <= 70, on_fail: drop}
  - {id: named, op: assert, expr: has(row.name), on_fail: report}
  - {id: hash_name, op: transform, column: name, expr: "ctx.tenant == 'city' ? row.name : hash_sha256(row.name)"}
  - {id: hide_capacity, op: transform, column: capacity, expr: "ctx.purpose == 'planning' ? row.capacity : null"}
  - {id: unique_ids, op: guarantee, expr: dataset.link_id.distinct_count == dataset.row_count, on_fail: deny}
  - {id: has_direction, op: guarantee, expr: dataset.directed.null_count == 0, on_fail: annotate}
