"""The last number in a text, with scales such as 万 and "million"."""

import re

import polars as pl

_SPELLINGS = dict(zip("０１２３４５６７８９．－−／萬億", "0123456789.--/万亿", strict=True))
_SPELLINGS["百分"] = "%"  # as in 3百分点, which is no 300
_CHINESE = dict(zip("一二两三四五六七八九", "1223456789", strict=True))
_SCALES = {"十": 1e1, "百": 1e2, "千": 1e3, "万": 1e4, "亿": 1e8, "k": 1e3, "bn": 1e9}
_SCALES |= {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
# Each is a scale or a unit: 5m may be metres, and 5千克 is both 5 and 5,000.
_LETTERS = {"k": 1e3, "千": 1e3, "m": 1e6, "b": 1e9}

_DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?-u:\b)|[0-9]+)"
_DECIMAL = rf"{_DIGITS}(?:\.[0-9]+)?"
_WORDS = "hundred|thousand|million|billion|trillion|bn"
_SCALE = rf"(?: ?(?:[十百]?[万亿]|千)|百|(?:[ -]?(?i-u:{_WORDS})|k)(?-u:\b))"
_SPELLED = "[一二两三四五六七八九十]+"
# A hyphen after a letter, digit or scale, as in "COVID-19" or "2020-2021", is no minus sign.
_NUMBER = (
    r"(?<sign>(?:^|[^0-9A-Za-z)%.千万亿-])-[$€£¥￥]?)?"
    rf"(?<lead>(?:{_SPELLED}[百千万亿]+)+零?)?"
    rf"(?<digits>(?:{_DECIMAL}|(?-u:\B)\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"(?:/(?<divisor>[1-9][0-9]*))?"
    r"(?:(?<letter>[KMBmb](?-u:\b)| ?千[克米瓦卡焦帕赫伏])"
    # A last 一 is left alone: 3万一年 is "30,000 a year".
    rf"|(?<scale>{_SCALE})(?<rest>(?:(?: ?零?(?:{_DECIMAL}|{_SPELLED}))?{_SCALE})*"
    rf"(?: ?零?{_DECIMAL}|零?[二两三四五六七八九十]|零一)?))?"
)
_TERM = re.compile(rf"( ?)(零?)((?:[0-9]*\.)?[0-9]+)?[ -]?({'|'.join(_SCALES)})")


def last_number(texts: pl.Series) -> pl.DataFrame:
    """`text` is null if there is no number, and `value` also if it can be read in several ways.

    `unscaled` is the value without a letter that may be a unit, if it has such a letter.
    """
    last = texts.str.replace_many(_SPELLINGS).str.extract_all(_NUMBER).list.last()
    sign = pl.when(pl.col("sign").is_null()).then(pl.lit("")).otherwise(pl.lit("-"))
    digits = pl.col("digits").str.replace_all(",", "", literal=True)
    parts = (
        last.str.extract_groups(_NUMBER)
        .struct.unnest()
        .with_columns(sign=sign, digits=digits)
        .with_columns(
            size=pl.concat_str(
                "lead", "digits", "/" + pl.col("divisor"), "scale", "rest", ignore_nulls=True
            ),
            compound=pl.col("lead").is_not_null() | (pl.col("rest") != "").fill_null(False),
        )
    )
    # Only numbers of several terms, such as 1万2千, are read in Python, and each of them once.
    sums = {text: _sum_of(text) for text in parts.filter("compound")["size"].unique()}
    scales = {text: _sum_of(f"1{text}") for text in parts["scale"].drop_nulls().unique()}
    letters = {text: _LETTERS[text.strip()[0].lower()] for text in parts["letter"].unique() if text}

    def looked_up(column: str, values: dict[str, float | None] | dict[str, float]) -> pl.Expr:
        keys, new = pl.Series(list(values), dtype=pl.String), list(values.values())
        return pl.col(column).replace_strict(keys, pl.Series(new, dtype=pl.Float64), default=1.0)

    simple = pl.col("digits").cast(pl.Float64) / pl.col("divisor").cast(pl.Float64).fill_null(1)
    simple *= looked_up("scale", scales)
    size = pl.when("compound").then(looked_up("size", sums)).otherwise(simple)
    value = pl.when(pl.col("sign") == "-").then(-size).otherwise(size)
    return parts.select(
        value=value * looked_up("letter", letters),
        unscaled=pl.when(pl.col("letter").is_not_null()).then(value),
        text=pl.when(pl.col("digits").is_not_null()).then(
            pl.concat_str("sign", "size", "letter", ignore_nulls=True)
        ),
    )


def _sum_of(text: str) -> float | None:
    """The value of terms such as 1亿2000万, or None unless they clearly make one number."""
    if text[-1] in _CHINESE and text[-2] not in "零十":  # 3万两年 is no 32,000 years
        return None
    text = re.sub("(?<![0-9])十", "1十", text.lower().translate(str.maketrans(_CHINESE)))
    terms: list[tuple[float, float]] = []  # each one's value and scale, the largest first
    text, end = text.replace(",", ""), 0
    while term := _TERM.match(text, end):
        gap, _, number, name = term.groups()
        value, scale, end = float(number or 0), _SCALES[name], term.end()
        while terms and terms[-1][1] < scale:  # the 万 of 3千5百万 scales all before it
            if gap and number:
                return None
            value += terms.pop()[0]
        if terms and value * scale >= terms[-1][1]:
            return None
        terms.append((value * scale, scale))
    tail = re.fullmatch(r"(零?)([0-9]*)", text[end:])
    if not terms or not tail:
        return None
    zero, number = tail.groups()
    last, scale = float(number or 0), terms[-1][1]
    if len(number) == 1 and not zero:  # 1万2 is 12,000
        last *= scale / 10
    elif last >= scale or (last % 10 and not zero and last < scale / 10):  # 1万25 may be 12,500
        return None
    return sum(value for value, _ in terms) + last
