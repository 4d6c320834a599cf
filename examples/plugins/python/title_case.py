"""A transformer in Python: capitalises each word of a text column.

It works on the buffers of wit/types.wit. docs/plugins/writing-plugins.md says how to build it.
"""

import json
from itertools import accumulate, pairwise

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.about import Description
from wit_world.exports.transformer import Shape, Transformed
from wit_world.imports import types

SETTINGS = {
    "properties": {"column": {"type": "string", "description": "The column to change."}},
    "required": ["column"],
}
NESTED = (types.DataType_List, types.DataType_Map, types.DataType_Struct, types.DataType_Union)
TEXT = (types.DataType_Text, types.DataType_Varchar, types.DataType_Char)


def refusal(message: str) -> Err[types.Error]:
    return Err(types.Error(types.ErrorKind.FATAL, message, setting="column"))


class About(exports.About):
    def describe(self) -> Description:
        summary = "Capitalises each word of a text column"
        return Description("title-case", "0.1.0", summary, json.dumps(SETTINGS))


class Transformer(exports.Transformer):
    # Each call gets a new object, so what must last belongs to the class.
    position = 0

    def open(self, context: types.Context, input: list[types.Field]) -> Shape:
        name = str(json.loads(context.settings).get("column", "")).lower()
        for position, field in enumerate(input):
            # A nested column is followed by its members, whose names are no columns'.
            if isinstance(field.data_type, NESTED):
                raise refusal("the column must come before any nested one")
            if field.name.lower() == name and isinstance(field.data_type, TEXT):
                Transformer.position = position
                return Shape(output=input, reads=None, lineage=None)
        raise refusal(f'there is no text column "{name}"')

    def transform(self, input: types.Batch) -> Transformed:
        column = input.columns[self.position]
        assert isinstance(column.values, types.Values_Bytes)
        runs = column.values.value
        texts = [runs.data[start:end].decode() for start, end in pairwise(runs.offsets)]
        changed = [text.title().encode() for text in texts]
        runs.offsets = list(accumulate(map(len, changed), initial=0))
        runs.data = b"".join(changed)
        return Transformed(batch=input, origins=None, rejects=[])

    def close(self) -> None:
        pass
