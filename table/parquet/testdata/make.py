"""Writes the files beside it, with pandas, pyarrow, Polars, DuckDB and delta-rs. The first five hold one table."""

import datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

table = pa.table({"x": [1.5, None, -2.0, 4.0], "g": ["a", "b", None, "b"], "y": [0, 0, 1, 1]})
frame = table.to_pandas().astype({"g": "category"}).set_index(pd.Index([7, 3, 9, 1]))
frame.to_parquet("pandas.parquet", row_group_size=3)
pl.DataFrame(table).write_parquet("polars.parquet")
duckdb.from_arrow(table).write_parquet("duckdb.parquet")
pq.write_table(table, "plain-v2.parquet", use_dictionary=False, data_page_version="2.0", compression="gzip")
pq.write_to_dataset(table, "parts", partition_cols=["y"], basename_template="part-{i}.parquet")
open("parts/_SUCCESS", "w").close()

day = datetime.datetime(2024, 2, 29, 13, 5)
types = {
    "i8": pa.array([-3, None], pa.int8()),
    "u32": pa.array([4_000_000_000, 1], pa.uint32()),
    "u64": pa.array([2**63, 1], pa.uint64()),
    "f16": pa.array(np.array([0.5, -2], np.float16)),
    "f32": pa.array([None, 0.25], pa.float32()),
    "money": pa.array([Decimal("-12.34"), Decimal("0.10")], pa.decimal128(20, 2)),
    "flag": [True, None],
    "day": [day.date(), None],
    "stamp": [None, day],
    "none": pa.nulls(2),
    "list": [[1], [2, 3]],
}
pq.write_table(pa.table(types), "types.parquet", store_schema=False)

long = 10**30
exact = {
    "id": pa.array([Decimal(long + 1), Decimal(long + 2), Decimal(-long - 1)], pa.decimal128(38, 0)),
    "count": pa.array([Decimal(70001), Decimal("-0.05"), None], pa.decimal128(38, 18)),
    "price": pa.array([Decimal("1.50"), Decimal("-0.07"), Decimal("-999")], pa.decimal128(9, 2)),
    "country": ["NA", None, "?"],
}
pq.write_table(pa.table(exact), "exact.parquet", store_schema=False, store_decimal_as_integer=True)

# Four versions: rows are replaced and deleted, then a checkpoint stands for the first commits, and a column is added.
rows = pa.table({"x": [1, 2, 3, 4], "g": ["NA", "a b%", None, "gone"]})
write_deltalake("delta", rows.set_column(0, "x", [[7, 7, 7, 7]]), partition_by=["g"])
write_deltalake("delta", rows, partition_by=["g"], mode="overwrite")
DeltaTable("delta").create_checkpoint()
Path("delta/_delta_log/00000000000000000000.json").unlink()
DeltaTable("delta").delete("g = 'gone'")
write_deltalake("delta", pa.table({"x": [5], "g": ["new"], "z": [0.5]}), mode="append", schema_mode="merge")
