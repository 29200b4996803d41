"""Reading what a table's text cells mean: blanks, and numbers as people write them."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.errors import InputError

NULL = "\\N"
# These mean "not known" among numbers and dates. Among words, NA may well be Namibia.
NOT_KNOWN = (
    "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "?", "-", "--", ".",
    "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
)  # fmt: skip

_DECORATION = r"^[$€£¥]\s?|\s?[$€£¥%]$|^\+"
_GAPS = r"[ '’\x{a0}\x{202f}]"
_SPELLINGS = {
    mark: rf"(?i)^-?((\d+|[1-9]\d{{0,2}}(({group}|{_GAPS})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+|inf)"
    r"(e[-+]?\d+)?$"
    for mark, group in ((".", ","), (",", r"\."))
}
_LOOSE_NUMBER = re.compile(
    r"[-+−(]?[$€£¥]?\s?[-−]?([.,]?\d[\d.,．' ’\xa0\u202f]*([eE][-+]?\d+)?|inf)\s?[$€£¥%]?[-)]?"
)
_SAMPLE = 50


def is_number(cell: str) -> bool:
    return _LOOSE_NUMBER.fullmatch(cell) is not None


def is_blank(cell: str) -> bool:
    return cell in ("", NULL) or cell.lower() in NOT_KNOWN


def settle(cells: pa.ChunkedArray, name: str, decimal: str | None = None) -> pd.Series:
    """Return text cells as numbers if every one of them is a number, and otherwise as text.

    Codes with leading zeros stay text. `decimal` settles whether 1,234 is more than a thousand.
    """
    numbers = _plain_numbers(cells)
    if numbers is None:
        cells = _blank_where(trimmed := pc.utf8_trim_whitespace(cells), trimmed, ("", NULL))
        sample = cells.drop_null()[:_SAMPLE].to_pylist()
        if all(is_number(cell) or is_blank(cell) for cell in sample):
            known = _blank_where(cells, pc.utf8_lower(cells), NOT_KNOWN)
            if known.null_count < len(known) or not sample:
                numbers = _plain_numbers(known) or _plain_numbers(_respelled(known, name, decimal))
    column = cells if numbers is None else numbers
    nullable = {pa.int64(): pd.Int64Dtype()} if column.null_count else {}
    return column.to_pandas(types_mapper=nullable.get).rename(name)


def _blank_where(
    cells: pa.ChunkedArray, keys: pa.ChunkedArray, marks: tuple[str, ...]
) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(keys, pa.array(marks, keys.type)), None, cells)


def _plain_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for kind in (pa.int64(), pa.float64()):
        try:
            cells[:_SAMPLE].cast(kind)  # a failing cast of the whole column is slow
            numbers = cells.cast(kind)
        except pa.ArrowInvalid:
            continue
        if kind == pa.int64():
            is_code = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
            return None if pc.any(is_code).as_py() else numbers
        too_long = (pc.max(pc.abs(numbers)).as_py() or 0) > 2**63 and _all(cells, r"^\d+$")
        return None if too_long else numbers
    return None


def _all(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())


def _respelled(cells: pa.ChunkedArray, name: str, decimal: str | None) -> pa.ChunkedArray:
    """Return the cells without currency signs and digit groups, and with a decimal point."""
    bare = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    bare = pc.replace_substring_regex(bare, r"^\((.+)\)$|^(.+)-$", r"-\1\2")  # as accounts do
    bare = pc.replace_substring_regex(
        pc.replace_substring_regex(bare, "^-[$€£¥]", "-"), _DECORATION, ""
    )
    marks = [mark for mark, pattern in _SPELLINGS.items() if _all(bare, pattern)]
    if len(marks) == 2 and len(unclear := bare.filter(pc.match_substring(bare, ","))):
        if decimal is None:
            raise InputError(
                f"Column {name!r} has {unclear[0].as_py()!r}, whose comma may mark decimals or "
                "thousands. Name the decimal mark with the `decimal` option."
            )
        marks = [decimal]
    if not marks:
        return cells
    groups = "," if marks[0] == "." else r"\."
    bare = pc.replace_substring_regex(bare, f"{groups}|{_GAPS}", "")
    return pc.replace_substring(bare, ",", ".")


def as_text(column: pd.Series) -> pd.Series:
    """Return any column as text, in which 3 and 3.0 read alike and a blank stays missing."""
    if column.dtype.kind == "f":
        return column.astype(str).str.removesuffix(".0")
    if column.dtype == object:
        column = column.map(_joined)
    text = column.astype(str).str.strip()
    return text.mask(is_empty) if (is_empty := text == "").any() else text


def folded(text: Any) -> Any:
    """Return a Series or Index of text without letter case, and with one form of each letter."""
    text = text.astype(str)
    return (text if text.str.isascii().all() else text.str.normalize("NFKC")).str.lower()


def _joined(cell: object) -> object:
    is_list = pd.api.types.is_list_like(cell)
    return " | ".join(map(str, cell)) if is_list else cell  # type: ignore[call-overload]
