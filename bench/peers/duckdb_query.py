"""usage: duckdb_query.py REPEATS SUMMARY WAY...

Runs each WAY once, on all cores and as far as an Arrow table, and the quickest REPEATS times more.
Prints the best time, and the row that the query SUMMARY makes of that table, `answer`.
"""

import json
import os
import sys
import time

import duckdb

CONFIG = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "preserve_insertion_order": False,
    "threads": len(os.sched_getaffinity(0)),
}


def main() -> None:
    repeats, summary, *ways = sys.argv[1:]
    database = duckdb.connect(config=CONFIG)
    database.execute("SET enable_progress_bar = false")

    def time_s(query: str) -> float:
        start_s = time.monotonic()
        answer = database.execute(query).to_arrow_table()
        elapsed_s = time.monotonic() - start_s
        database.register("answer", answer)
        return elapsed_s

    time_s("SELECT 1")  # Loads pyarrow.
    best_s, way = min((time_s(way), way) for way in ways)
    best_s = min(best_s, *(time_s(way) for _ in range(int(repeats))))
    row = database.execute(summary).fetchone()
    names = [column[0] for column in database.description]
    print(json.dumps({"seconds": best_s, "summary": dict(zip(names, row))}))


if __name__ == "__main__":
    main()
