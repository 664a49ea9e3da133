"""Numbers, ids and yes-or-no values, from columns of any type. What cannot be read becomes null."""

import contextlib
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowatlas.arrays import Array, Bools, Floats
from flowatlas.errors import UserError

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "nat", "-", "\\n"])
_YES = pa.array(["true", "t", "yes", "y", "occupied", "hired", "busy"])
_NO = pa.array(["false", "f", "no", "n", "free", "vacant", "empty"])


def is_text(column: pa.Array) -> bool:
    """Whether a column holds strings."""
    kind = column.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def decoded(column: pa.Array) -> pa.Array:
    """A column without dictionary encoding, with any text as plain strings."""
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return column.cast(pa.string()) if is_text(column) else column


def to_numpy(column: pa.Array, fill: object) -> Array:
    """A column's values, with `fill` for nulls."""
    return (column.fill_null(fill) if column.null_count else column).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> Bools:
    """Which strings match a regular expression."""
    return to_numpy(pc.match_substring_regex(text, pattern), False)


def is_blank(column: pa.Array) -> Bools:
    """Which cells say that there is no value, rather than hold a broken one."""
    column = decoded(column)
    if is_text(column):
        return to_numpy(
            pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(column.fill_null(""))), _MISSING), True
        )
    return to_numpy(column.is_null(nan_is_null=True), True)


def numbers(column: pa.Array) -> Floats:
    """A column as floats, with NaN for what is no number. Of a point and a comma, the last is decimal."""
    column = decoded(column)
    with contextlib.suppress(pa.ArrowInvalid):
        return to_numpy(column.cast(pa.float64(), safe=False), np.nan)
    text = pc.replace_substring_regex(pc.utf8_normalize(column, "NFKC"), r"[\s°'’]", "")  # noqa: RUF001
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    grouped = {
        mark: rf"^[-+]?\d{{1,3}}([{mark}]\d{{3}})+([{other}]\d*|[{mark}]\d{{3}})$"
        for mark, other in (",.", ".,")
    }
    for mark, pattern in grouped.items():
        text = pc.if_else(matches(text, pattern), pc.replace_substring(text, mark, ""), text)
    text = pc.replace_substring(text, ",", ".")
    return to_numpy(pc.if_else(matches(text, _NUMBER), text, None).cast(pa.float64()), np.nan)


def ids(column: pa.Array, name: str) -> tuple[Array, pa.Array]:
    """A code for each row, and the text of each code. The last code is for no id, and its text is null."""
    is_uuid = isinstance(column.type, pa.UuidType)
    column = column.storage if is_uuid else column
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    values = encoded.dictionary
    if pa.types.is_floating(values.type):  # as pandas holds whole numbers beside missing ones
        exact = to_numpy(values, np.nan)
        _refuse_rounded(values.filter(np.abs(exact) > 2**53), name)
        whole = pa.array(np.nan_to_num(exact).astype(np.int64), mask=np.isnan(exact))
        values = pc.if_else(exact % 1 > 0, values.cast(pa.string()), whole.cast(pa.string()))
    elif is_uuid:
        values = pa.array([str(uuid.UUID(bytes=value)) for value in values.to_pylist()], pa.string())
    text = pc.utf8_trim_whitespace(pc.utf8_rtrim(values.cast(pa.string()), "\0"))
    _refuse_rounded(text.filter(matches(text, r"^\d[.,]\d+E\+\d\d$")), name)
    if len(garbled := text.filter(matches(text, "\N{REPLACEMENT CHARACTER}"))):
        raise UserError(
            f"the id {garbled[0]} in column {name} is not UTF-8. Save the file as UTF-8, "
            "or name its encoding, as in --set read.encoding=cp1252."
        )
    text = pc.if_else(pc.equal(text, ""), None, text)
    return to_numpy(encoded.indices.cast(pa.int32()), len(text)), pa.concat_arrays(
        [text, pa.nulls(1, text.type)]
    )


def _refuse_rounded(rounded: pa.Array, name: str) -> None:
    if len(rounded):
        raise UserError(
            f"the ids in column {name} have been rounded, as in {rounded[0]}, so different ones may "
            "now be equal. Export them again as text."
        )


def yes_or_no(column: pa.Array) -> tuple[Bools, Bools]:
    """Which cells say yes or a number above 0, and which say no or 0."""
    encoded = decoded(column).dictionary_encode(null_encoding="encode")
    words = pc.utf8_lower(pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.string())))
    count, codes = numbers(words), encoded.indices.to_numpy()
    yes, no = (to_numpy(pc.is_in(words, known), False) for known in (_YES, _NO))
    return (yes | (count > 0))[codes], (no | (count == 0))[codes]
