"""Pins DuckDB's optimiser passes, so that an upgrade cannot switch on a new one unseen."""

import duckdb

from support import REPO

# One name to a line, so that a diff shows each change.
REVIEWED = {
    "build_side_probe_side",
    "column_lifetime",
    "common_aggregate",
    "common_subexpressions",
    "common_subplan",
    "compressed_materialization",
    "cte_filter_pusher",
    "cte_inlining",
    "deliminator",
    "duplicate_groups",
    "empty_result_pullup",
    "expression_rewriter",
    "extension",
    "filter_pullup",
    "filter_pushdown",
    "in_clause",
    "join_elimination",
    "join_filter_pushdown",
    "join_order",
    "late_materialization",
    "limit_pushdown",
    "materialized_cte",
    "regex_range",
    "reorder_filter",
    "row_group_pruner",
    "sampling_pushdown",
    "statistics_propagation",
    "sum_rewriter",
    "top_n",
    "top_n_window_elimination",
    "unnest_rewriter",
    "unused_columns",
    "window_self_join",
}

WHAT_TO_REVIEW = """Read each new or renamed pass before you add it to the list (see src/gate/README.md):
- Does it push anything into a scan, or read a scan's statistics, by a route that the leaf in src/gate/leaf.cpp allows?
- Does it copy, merge or remove an aggregate? Epsilon is split by counting the noised aggregates in the final plan.
- Does it move an expression through a volatile projection? That barrier keeps filters off suppressed groups.
- Inside a view, could it run an expression that can fail on rows that the view's filter has not yet removed?
If in doubt, add it to `disabled_optimizers` in src/duckdb/database.cpp. The passes that src/gate/splice.cpp runs after
the splice see hidden rows, so read their changes at every upgrade, even if this list is the same."""


def test_every_pass_has_been_reviewed():
    passes = {name for (name,) in duckdb.connect().execute("FROM duckdb_optimizers()").fetchall()}
    assert passes == REVIEWED, WHAT_TO_REVIEW


def test_the_package_is_the_release_that_the_engine_links():
    """Otherwise the list above, and the controls in workarounds/, would speak of another DuckDB."""
    assert duckdb.__version__ in (REPO / "cmake/DuckDB.cmake").read_text()
