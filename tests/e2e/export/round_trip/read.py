"""Prints the rows that pyarrow reads from a folder, spelled as `rowferry preview` spells them.

Usage: read.py orc|parquet|csv FOLDER [COLUMN VALUE]

With a column and a value, only the Parquet rows that have it. It is then an error if the
statistics let no row group be skipped.
"""

import datetime
import decimal
import json
import math
import sys
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv, dataset, orc, parquet

CSV_TYPES = {
    "c_float": pa.float32(),
    "c_dec": pa.decimal128(10, 0),
    "c_wide": pa.decimal128(38, 10),
    "c_bin": pa.string(),
    "c_ts": pa.timestamp("us"),
}


def read(kind: str, file: Path) -> pa.Table:
    if kind == "orc":
        return orc.read_table(file)
    if kind == "parquet":
        return parquet.read_table(
            file, coerce_int96_timestamp_unit="us", page_checksum_verification=True
        )
    options = csv.ConvertOptions(
        column_types=CSV_TYPES,
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    return csv.read_csv(file, convert_options=options)


def search(file: Path, column: str, value: str) -> pa.Table:
    options = dataset.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})
    whole = next(dataset.dataset(file, format=options).get_fragments())
    wanted = dataset.field(column) == pa.scalar(value).cast(
        whole.physical_schema.field(column).type
    )
    rest = whole.subset(wanted)
    assert rest.num_row_groups < whole.num_row_groups, f"nothing was skipped for {column}"
    return rest.to_table(filter=wanted)


def spell(value: Any, kind: pa.DataType) -> Any:
    match value:
        case dict():
            return {field.name: spell(value[field.name], field.type) for field in kind}
        case list() if pa.types.is_map(kind):
            return {key: spell(item, kind.item_type) for key, item in value}
        case list():
            return [spell(item, kind.value_type) for item in value]
        case float() if math.isnan(value):
            return "NaN"
        case float() if kind == pa.float32():
            return float(pa.scalar(value, kind).cast(pa.string()).as_py())
        case decimal.Decimal():
            return f"{value:f}"
        case bytes():
            return value.hex()
        case datetime.datetime():
            return value.isoformat(" ", "microseconds").rstrip("0").rstrip(".")
        case datetime.date():
            return value.isoformat()
    return value


def main() -> None:
    kind, folder, *condition = sys.argv[1:]
    for file in sorted(Path(folder).glob("[!._]*")):
        table = search(file, *condition) if condition else read(kind, file)
        row_type = pa.struct(table.schema)
        for row in table.to_pylist():
            print(json.dumps(spell(row, row_type)))


main()
