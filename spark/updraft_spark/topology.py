"""Runs an Updraft topology over the partitions of a DataFrame."""

import contextlib
import itertools
import json
import os
import re
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark import SparkFiles
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.pandas.types import to_arrow_schema

from updraft_spark.errors import UpdraftError
from updraft_spark.packing import are_reports, pack
from updraft_spark.program import Run, running
from updraft_spark.unpacking import unpack

NESTED_TYPES = (types.ArrayType, types.MapType, types.StructType)
TIME_TYPES = (types.TimestampType, types.TimestampNTZType, types.DateType, types.NullType)
ALL_REJECTED = re.compile(r"^updraft: standard input: .*; no record of this file can be read", re.M)
ACCOUNT = re.compile(r"^received \d+, accepted \d+, rejected \d+, dropped \d+(.*)$", re.M)


@contextlib.contextmanager
def _running_on(command: str, document: str) -> Iterator[Run]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        print(document, file=file, flush=True)
        with running([command, file.name], SparkFiles.getRootDirectory()) as run:
            yield run


@dataclass(frozen=True)
class Job:
    document: str
    names: list[str]  # Of the columns that it is given.
    json_fields: Collection[str]
    schema: pa.Schema
    allowed_losses: Collection[str]

    def _feed(self, run: Run, batches: Iterable[pa.RecordBatch], failures: list[Exception]) -> None:
        try:
            for batch in batches:
                run.input.writelines(pack(batch.rename_columns(self.names), self.json_fields))
            run.input.close()
        except BrokenPipeError:
            pass  # Updraft has ended, and says why.
        except Exception as failure:
            failures.append(failure)
            run.kill()

    def _check_account(self, log: str) -> None:
        reasons = re.findall(r"(\w+) \d+", "".join(ACCOUNT.findall(log)))
        if lost := [reason for reason in reasons if reason not in self.allowed_losses]:
            raise UpdraftError(f"records were lost; allowed_losses={lost} would accept that: {log}")

    def run(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        filled = (batch for batch in batches if batch.num_rows)
        if (first := next(filled, None)) is None:
            return
        failures: list[Exception] = []
        try:
            with _running_on("run", self.document) as run:
                arguments = (run, itertools.chain([first], filled), failures)
                threading.Thread(target=self._feed, args=arguments, daemon=True).start()
                yield from unpack(run.output, self.schema)
        except UpdraftError as failure:
            # Which rows share a partition is chance, so it may have only bad ones.
            if not ALL_REJECTED.search(str(failure)):
                raise
        finally:
            if failures:
                raise failures[0] from None
        self._check_account(run.log)


def _options_of_only(nodes: list[Any], kind: str, option: str, default: str | None) -> Any:
    """Of the one node that is on standard input or output."""
    found = [
        node
        for node in nodes
        if node.get("type") == kind and node.get("options", {}).get(option, default) in ("-", ["-"])
    ]
    if len(found) != 1:
        raise UpdraftError(f'the topology needs exactly one "{kind}" whose {option} is "-"')
    return found[0].setdefault("options", {})


def _flattened(frame: DataFrame, nested: Collection[str]) -> DataFrame:
    """The columns get numbers for names, since mapInArrow() takes a dot for a step in a path."""
    names = {f"_{place}": name for place, name in enumerate(frame.columns)}
    options = {"ignoreNullFields": "false"}
    return frame.toDF(*names).withColumns(
        {key: functions.to_json(key, options) for key, name in names.items() if name in nested}
    )


def _shuffled(frame: DataFrame, document: str, is_timed: bool) -> DataFrame:
    """In partitions whose runs give the results of one run between them."""
    with _running_on("check", document) as run:
        verdict = run.output.read().decode().rpartition(": ")[2].strip()
    if verdict == "anyhow":
        return frame
    is_by_id = verdict == "by id" and "id" in frame.columns
    frame = frame.repartition("id") if is_by_id else frame.coalesce(1)
    return frame.sortWithinPartitions("t") if is_timed else frame


def run_topology(
    frame: DataFrame,
    topology: Mapping[str, Any] | str | os.PathLike[str],
    schema: types.StructType | str,
    allowed_losses: Collection[str] = (),
    shuffle: bool = True,
) -> DataFrame:
    """Each partition with rows goes to the spout that reads "-" in a run of its own, and what the
    `records` bolt writes to "-" comes back with that schema. The topology is a document or its
    file. A task fails if the run does, or loses records for a reason that is not allowed.
    With `shuffle`, rows that the bolts need together are first brought together."""
    if isinstance(topology, Mapping):
        document = json.loads(json.dumps(topology, default=os.fspath))
    else:
        with open(topology, encoding="utf-8") as file:
            document = json.load(file)
    has_reports = are_reports(frame.columns)
    spout = _options_of_only(document.get("spouts", []), "file", "path", None)
    spout.update(input_format="packed", plain=not has_reports)
    _options_of_only(document.get("bolts", []), "records", "out", "-").update(format="packed")

    kinds = {field.name: field.dataType for field in frame.schema}
    if twice := [name for name in kinds if frame.columns.count(name) > 1]:
        raise UpdraftError(f'two columns are called "{twice[0]}"; rename or drop one')
    if has_reports and not isinstance(kinds.get("t", types.NullType()), TIME_TYPES):
        raise UpdraftError(f"t is {kinds['t'].simpleString()}, and in reports must be a timestamp")
    nested = [name for name, kind in kinds.items() if isinstance(kind, NESTED_TYPES)]
    if isinstance(schema, str):
        schema = types.DataType.fromDDL(schema)
    job = Job(json.dumps(document), frame.columns, nested, to_arrow_schema(schema), allowed_losses)
    if shuffle:
        frame = _shuffled(frame, job.document, isinstance(kinds.get("t"), TIME_TYPES))
    return _flattened(frame, nested).mapInArrow(job.run, schema)


def run_bolts(
    frame: DataFrame,
    bolts: Sequence[Mapping[str, Any]],
    schema: types.StructType | str,
    allowed_losses: Collection[str] = (),
    shuffle: bool = True,
) -> DataFrame:
    """As run_topology(), for bolts in a row. They need no ids, and "${" in them is only text."""
    nodes: list[dict[str, Any]] = [
        {"id": "partition", "type": "file", "options": {"path": "-"}},
        *({"id": f"{bolt.get('type')}-{place}", **bolt} for place, bolt in enumerate(bolts, 1)),
        {"id": "result", "type": "records"},
    ]
    streams = [{"from": one["id"], "to": next_["id"]} for one, next_ in itertools.pairwise(nodes)]
    document = {"spouts": nodes[:1], "bolts": nodes[1:], "streams": streams}
    escaped = json.dumps(document, default=os.fspath).replace("${", "$${")
    return run_topology(frame, json.loads(escaped), schema, allowed_losses, shuffle)
