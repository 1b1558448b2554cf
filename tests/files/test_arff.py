from datetime import datetime

import pytest

from fastmeta.data.files import notes_of

HEADER = "@relation r\n@attribute x numeric\n@attribute c {b, a, unused}\n@data\n"


def test_the_whole_grammar(load):
    table = load(
        r"""% A comment that isn't closed
        @RELATION 'the "title"'
        @attribute 'it\'s' INTEGER [0,9]  % legs
        @ATTRIBUTE "größe"{ 'a b' , "?", \c }
        @attribute one {a}
        @attribute note string
        @attribute day date "dd MMM yyyy 'at' h:mm a Z"
        @data
        1, '?', a, 'tab\there \101', "05 Jan 2024 at 1:30 PM +0100"
        ? ? ? ? ?
        {3 x}, {2.5}
        """,
        "no-suffix",
    )
    assert table.to_pydict() == {
        "it's": [1, None, 0],
        "größe": ["?", None, "a b"],
        "one": ["a", None, "a"],
        "note": ["tab\there A", None, "x"],
        "day": [datetime(2024, 1, 5, 12, 30), None, datetime(1970, 1, 1)],
    }
    assert notes_of(table.schema) == ["The weights of the rows are ignored."]


@pytest.mark.parametrize(
    ("format", "cell", "instant"),
    [
        ("HH:mm", "13:05", (1970, 1, 1, 13, 5)),
        ("mm:ss.S", "01:02.5", (1970, 1, 1, 0, 1, 2, 5000)),
        ("ss.SSS", "02.250", (1970, 1, 1, 0, 0, 2, 250000)),
        ("yyyy-MM-dd HH:mm z", "2024-01-05 00:30 GMT+01:00", (2024, 1, 4, 23, 30)),
        ("yyyy-MM-dd HH:mm Z", "2024-01-05 00:30 GMT-3:30", (2024, 1, 5, 4)),
        ("EEE MMM d HH:mm:ss zzz yyyy", "Fri Jan 5 10:00:00 PST 2024", (2024, 1, 5, 18)),
        ("yyyy-MM-dd'T'HHX", "2024-01-05T10+02", (2024, 1, 5, 8)),
        ("yyyyMMddHHmm", "202401051030", (2024, 1, 5, 10, 30)),
        ("d MMMM yy K:mm a", "5 January 1852 0:30 PM", (1852, 1, 5, 12, 30)),
        ("yyyy D k", "2024 60 24", (2024, 2, 29)),
    ],
)
def test_dates_are_read_as_java_reads_them(load, format, cell, instant):
    table = load(f'@attribute d date "{format}"\n@data\n"{cell}"\n')
    assert (table["d"].to_pylist(), notes_of(table.schema)) == ([datetime(*instant)], [])


def test_two_digit_years_lie_within_80_years_before_today_and_20_after(load):
    years = [datetime.now().year + ahead for ahead in (-79, 0, 19)]
    rows = "".join(f"3/25/{year % 100:02}\n" for year in years)
    table = load(f"@attribute d date M/d/yy\n@data\n{rows}")
    assert table["d"].to_pylist() == [datetime(year, 3, 25) for year in years]
    assert f"is read as {years[0]}-03-25" in notes_of(table.schema)[0]


@pytest.mark.parametrize("gap", [", ", " "])
def test_keel(load, gap):
    header = "@relation r\n@attribute x real[0.0, 9.5]\n@attribute Class{b,a}\n"
    rows = f"1.5{gap}a\n<null>{gap}b\n"
    table = load(f"{header}@inputs x\n@outputs Class\n@data\n{rows}", "r.dat")
    assert table.to_pydict() == {"x": [1.5, None], "Class": ["a", "b"]}
    assert notes_of(table.schema) == ["The file's output is 'Class'."]


@pytest.mark.parametrize("data", ["1,a\n2,b\n", "1 a\n2 b\n"])
def test_levels_keep_their_declared_order(load, data):
    column = load(HEADER + data, "t.arff")["c"].chunk(0)
    assert column.dictionary.to_pylist() == ["b", "a", "unused"]
    assert column.indices.to_pylist() == [1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1,a\n2\n", "line 6: the row has 1 values for 2"),
        (HEADER + "1,a,b\n", "line 5: the row has 3 values"),
        (HEADER + "1,a\n" * 200 + "1,unusde\n", "line 205: .*'unusde'. Did you mean 'unused'"),
        (HEADER + "one,a\n", "line 5: 'one' is not a number"),
        (HEADER + "1_0,a\n", "line 5: '1_0' is not a number"),
        (HEADER + "'?',a\n", "line 5: '\\?' is not a number"),
        (HEADER + "1,'a", "line 5: a quote is never closed"),
        (HEADER + "{0 1, 1", "line 5: the sparse row is incomplete"),
        (HEADER + "{2 1}", "line 5: '2' is not a valid index"),
        (HEADER + "{0 1, 0 2}", "line 5: '0' is not a valid index"),
        ("@relation r\n@attribute x numeric\n", "line 2: the file ends before @data"),
        ("@relation r\n@attribute x {a,\n", "line 2: the levels of 'x' do not end"),
        ("@relation r\n@attribute x y real\n", "line 2: 'x' has the unknown type 'y'"),
        ("@relation r\n@attribute x relational\n", "line 2: 'x' is relational"),
        ("@attribute x real\n@attribute x real\n", "line 2: 'x' is declared twice"),
        ("@attribute d date M/d\n@data\n2/30\n", "line 3: '2/30' is not a date"),
        ("@attribute d date z\n@data\nXYZ\n", "line 3: 'XYZ' is not a date"),
        ("@attribute d date yyyy\n@data\nsoon\n", "line 3: 'soon' is not a date like 'yyyy'"),
    ],
)
def test_faults_are_named_with_their_line(load, small_blocks, content, message):
    with pytest.raises(ValueError, match=rf"t\.arff, {message}"):
        load(content, "t.arff")
