"""Validation on Spark, against the same checks written by hand in Spark SQL."""

from functools import partial

import stipule
import stipule.spark
from bench.cluster import local_cluster
from bench.measure import Config, Figure, at_most, median_seconds, time_call
from bench.orders import stored_files, workspace_root

# `(?U)` gives `\s` Unicode's spaces, as the contract's `is_email` has them.
BY_HAND = r"""
SELECT count(*) AS row_count,
  count(*) - count_if(amount > 0) AS positive_amount,
  count(*) - count_if(status IN ('open', 'paid', 'shipped', 'returned')) AS known_status,
  count(*) - count_if(email RLIKE r'(?U)^[^@\s]+@[^@\s]+\.[^@\s]+\z') AS real_email
FROM orders
"""
WARM_UP = 3


def run(config: Config) -> list[Figure]:
    folder = stored_files(config, config.rows).parent
    engine = stipule.Engine(workspace_root(config, config.rows))
    home = config.scratch / "spark"
    home.mkdir()
    with local_cluster(home, {}) as spark:

        def ours() -> dict[str, int]:
            verdict = stipule.spark.validate(spark, engine, "shop/orders")
            return {"row_count": verdict["row_count"], **verdict["failures"]}

        # The schema is passed in, so that neither side runs a job to find it.
        schema = spark.read.parquet(str(folder)).schema

        def theirs() -> dict[str, int]:
            spark.read.schema(schema).parquet(str(folder)).createOrReplaceTempView("orders")
            return spark.sql(BY_HAND).collect()[0].asDict()

        for _ in range(WARM_UP):
            if ours() != theirs():
                raise SystemExit("validation on Spark: the answers differ")
        contenders = {"stipule": partial(time_call, ours), "hand": partial(time_call, theirs)}
        our_time, their_time = median_seconds(contenders, 2 * config.repeats).values()
    return [
        at_most(
            "Validation on Spark, against Spark SQL by hand",
            our_time / their_time,
            1.1,
            f"{our_time:.2f} s, {their_time:.2f} s",
        )
    ]
