"""Arrow tables whose column types do not depend on how far a run has come."""

from collections.abc import Mapping
from enum import EnumType
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from discoverlab.core.benchmark import Benchmark, Rows
from discoverlab.results.disk import replace_file
from discoverlab.results.encoding import readable
from discoverlab.results.rows import TOKENS, as_tabled, column_names, usage
from discoverlab.results.run import Run
from discoverlab.results.transcript import Transcript

_ARROW = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    list[str]: pa.list_(pa.string()),
    list[int]: pa.list_(pa.int64()),
    list[float]: pa.list_(pa.float64()),
}
_TYPES = {
    **{"error": str, "cost_usd": float, "judge_cost_usd": float, "passed": bool, "first_outcome": str},
    **dict.fromkeys(TOKENS, int),
}
_SCORE_TYPES = {"thresholds": str, "primary": bool, "reason": str}


def run_tables(run: Run, trials: Rows, scores: Rows) -> tuple[pa.Table, pa.Table]:
    """With the answers of its public trials, which reports and W&B leave out."""
    answers = {trial.id: run.standing(trial).answer for trial in run.trials}
    trials = [row | answers[row["trial_id"]] for row in trials]
    scores = [row | answers[row["trial_id"]] for row in scores]
    return arrow_tables(run.benchmark, trials, scores)


def arrow_tables(benchmark: Benchmark, trials: Rows, scores: Rows) -> tuple[pa.Table, pa.Table]:
    types = _TYPES | dict.fromkeys(benchmark.answer_columns, str)
    for name, kind in benchmark.columns.items():
        types[name] = str if isinstance(kind, EnumType) else kind
    trial_table = _table(trials, types)
    if scores:
        return trial_table, _table(scores, types | _SCORE_TYPES)
    of_trials_only = usage(Transcript())
    shared = [field for field in trial_table.schema if field.name not in of_trials_only]
    own = [pa.field(name, _ARROW[kind]) for name, kind in _SCORE_TYPES.items()]
    return trial_table, pa.schema(shared + own).empty_table()


def parquet_files(trials: pa.Table, scores: pa.Table) -> dict[str, bytes]:
    files = {}
    for name, table in (("trials.parquet", trials), ("scores.parquet", scores)):
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink)
        files[name] = sink.getvalue().to_pybytes()
    return files


def save_tables(run: Run, trials: Rows, scores: Rows) -> None:
    """Writes both Parquet files and the summary into the run's folder."""
    for name, content in parquet_files(*run_tables(run, trials, scores)).items():
        replace_file(run.path / name, content)
    replace_file(run.path / "summary.json", readable(run.summary(trials, scores)).encode())


def _table(rows: Rows, types: Mapping[str, Any]) -> pa.Table:
    rows = list(map(as_tabled, rows))
    columns = {}
    for name in column_names(rows):
        values = [_encodable(row.get(name)) for row in rows]
        columns[name] = pa.array(values, _ARROW[types[name]] if name in types else None)
    return pa.table(columns)


def _encodable(value: Any) -> Any:
    # A model can write half a surrogate pair, which UTF-8 cannot hold.
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
