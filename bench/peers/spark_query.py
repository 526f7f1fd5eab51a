"""usage: spark_query.py REPEATS SUMMARY QUERY VIEW...

Runs each VIEW, which is SQL that declares an input. Then it warms up on the query SUMMARY, which
makes one row of the result of QUERY, called `answer`, and times QUERY alone REPEATS times, on all
cores and with its result thrown away. Prints the best time, and that row.
"""

import json
import os
import sys
import tempfile
import time

from pyspark.sql import SparkSession

CORES = len(os.sched_getaffinity(0))
CONFIG = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:+UseTransparentHugePages",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.shuffle.compress": "false",
    "spark.sql.shuffle.partitions": str(CORES),
    "spark.sql.files.maxPartitionBytes": "1g",
    "spark.sql.codegen.aggregate.fastHashMap.capacityBit": "20",
}


def main() -> None:
    repeats, summary, query, *views = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        config = CONFIG | {"spark.local.dir": folder, "spark.sql.warehouse.dir": folder}
        spark = SparkSession.builder.master(f"local[{CORES}]").config(map=config).getOrCreate()
        for view in views:
            spark.sql(view)
        row = spark.sql(f"WITH answer AS ({query}) {summary}").first().asDict()

        def time_s() -> float:
            start_s = time.monotonic()
            spark.sql(query).write.format("noop").mode("overwrite").save()
            return time.monotonic() - start_s

        print(json.dumps({"seconds": min(time_s() for _ in range(int(repeats))), "summary": row}))
        spark.stop()


if __name__ == "__main__":
    main()
