"""Thresholds and scales, against Google's library. Its noise is continuous, so whole numbers may differ by a step."""

import math

import pytest
from pydp.algorithms.numerical_mechanisms import LaplaceMechanism
from pydp.algorithms.partition_selection import create_partition_strategy

from support.private import open_shop


@pytest.mark.parametrize(
    ("epsilon", "delta", "max_groups", "max_rows", "bounds"),
    [
        (1, 1e-6, 4, 20, [0, 5000]),
        (0.1, 1e-9, 1, 1, [-300, 7]),
        (3, 1e-3, 50, 3, [10, 20]),
        (20, 1e-12, 2, 1000, [0, 1]),
    ],
)
def test_thresholds_and_scales(ws, epsilon, delta, max_groups, max_rows, bounds):
    open_shop(ws, epsilon=epsilon, delta=delta, max_groups=max_groups, max_rows=max_rows, bounds={"amount": bounds})
    sql = "SELECT status, count(*), sum(amount) FROM t GROUP BY 1"
    entities, count, total = ws.run("query", sql, "--cost", "--json").json["noise"]
    share = epsilon / 3
    rows = max_groups * max_rows
    for ours, sensitivity in (entities, max_groups), (count, rows), (total, rows * max(map(abs, bounds))):
        theirs = LaplaceMechanism(share, sensitivity).noise_confidence_interval(0.95, 0)
        assert ours["epsilon"] == pytest.approx(share)
        assert ours["interval_95"] == pytest.approx([theirs.lower_bound, theirs.upper_bound], abs=1, rel=1e-5)

    # Discrete noise reaches a whole number more often than continuous noise does, by up to one step's worth.
    theirs = create_partition_strategy("laplace", share, delta, max_groups).threshold
    assert math.ceil(theirs) <= entities["threshold"] <= math.ceil(theirs) + 1

    ratio = math.exp(-share / max_groups)

    def chance_that_any_lone_group_appears(threshold):
        return -math.expm1(max_groups * math.log1p(-(ratio ** (threshold - 1)) / (1 + ratio)))

    assert chance_that_any_lone_group_appears(entities["threshold"]) <= delta
    assert chance_that_any_lone_group_appears(entities["threshold"] - 1) > delta
