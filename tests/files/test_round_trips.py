"""Random tables, written by plain code in random dialects, come back as they were."""

import csv
import io
from datetime import datetime

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fastmeta.data.files import text
from fastmeta.data.files.records import Syntax

NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
INSTANTS = st.datetimes(datetime(1900, 1, 1)).map(lambda d: d.replace(microsecond=0))
AWKWARD = "ab ,;\t|'\"%{}?\\#é\n"
# Between letters, so that no cell is padding, a number or a marker of missing values.
WORDS = st.text(AWKWARD, max_size=5).map("w{}z".format)


@st.composite
def tables(draw, kinds, least_rows):
    rows = draw(st.integers(least_rows, 40))
    chosen = draw(st.lists(st.sampled_from(list(kinds)), min_size=1, max_size=4))
    return [
        (kind, draw(st.lists(st.none() | kinds[kind], min_size=rows, max_size=rows)))
        for kind in chosen
    ]


CSV_KINDS = {"float": NUMBERS, "int": st.integers(-(2**62), 2**62), "text": WORDS, "date": INSTANTS}


@settings(max_examples=80)
@given(
    columns=tables(CSV_KINDS, 3),
    delimiter=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Yearly report\n\n", "# made by a script\n"]),
    missing=st.sampled_from(["NA", "?", "n/a"]),
)
def test_csv(
    load, small_blocks, columns, delimiter, decimal, quoting, ending, encoding, title, missing
):
    def written(kind, value):
        if value is None:
            return missing
        if kind == "text" and delimiter == " ":  # The writer would leave a tab unquoted.
            assume(quoting == csv.QUOTE_ALL or "\t" not in value or " " in value)
        return repr(value).replace(".", decimal) if kind == "float" else str(value)

    # The first column shows the decimal mark, without which 1,234 is ambiguous.
    columns = [("float", [row + 0.5 for row in range(len(columns[0][1]))]), *columns]
    names = [f"name {index}" for index in range(len(columns))]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    writer.writerow(names)
    writer.writerows(zip(*[[written(k, v) for v in values] for k, values in columns], strict=True))
    table = load((title + buffer.getvalue()).encode(encoding))
    assert table.to_pydict() == {n: values for n, (_, values) in zip(names, columns, strict=True)}


@settings(max_examples=300)
@given(st.text('a,"\n', max_size=25))
def test_rows_end_where_the_standard_library_ends_them(content):
    syntax, data = Syntax(","), content.encode()
    end = syntax.after_last_row(data)
    expected = list(csv.reader(io.StringIO(content + "!")))[:-1]  # The last row is unfinished.
    rows = [syntax.split(record.text) for record in syntax.records(text.Lines(data[:end], 1))]
    assert rows == [row or [""] for row in expected]


LEVELS = [
    "plain",
    "two words",
    "?",
    "it's",
    'say "hi"',
    "50%",
    "a,b",
    "{x}",
    "back\\slash",
    "é",
    "",
]
ARFF_KINDS = {
    "numeric": NUMBERS,
    "nominal": st.sampled_from(LEVELS),
    "simple": st.sampled_from(["yes", "no"]),
    "string": st.text(AWKWARD, max_size=6),
    "date": INSTANTS,
}
OMITTED = {"numeric": 0.0, "nominal": "plain", "simple": "yes"}


@settings(max_examples=80)
@given(
    columns=tables(ARFF_KINDS, 0),
    quote=st.sampled_from("'\""),
    gap=st.sampled_from([",", ", ", " ", "\t"]),
    sparse=st.booleans(),
    ending=st.sampled_from(["\n", "\r\n", " % remark\n", "\n\n"]),
)
def test_arff(load, small_blocks, columns, quote, gap, sparse, ending):
    def word(value):
        if value is None:
            return "?"
        if not isinstance(value, str):
            return value.isoformat() if isinstance(value, datetime) else repr(value)
        escaped = value.replace("\\", "\\\\").replace(quote, "\\" + quote).replace("\n", "\\n")
        return value if value.isalpha() else quote + escaped + quote

    def row(values):
        if not sparse:
            return gap.join(map(word, values))
        kept = [i for i, v in enumerate(values) if v != OMITTED.get(columns[i][0], ...)]
        return "{" + gap.join(f"{index} {word(values[index])}" for index in kept) + "}"

    types = {"nominal": "{ " + gap.join(map(word, LEVELS)) + " }", "simple": "{yes,no}"}
    names = [f"{LEVELS[index + 2]} {index}" for index in range(len(columns))]
    lines = ["@RELATION r"]
    for name, (kind, _) in zip(names, columns, strict=True):
        lines.append(f"@attribute {word(name)} {types.get(kind, kind)}")
    lines += ["@data", *map(row, zip(*[values for _, values in columns], strict=True))]
    table = load(ending.join(lines), "table.arff")
    assert table.to_pydict() == {n: values for n, (_, values) in zip(names, columns, strict=True)}
