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
        ("@attribute d date yyyy\n@data\nsoon\n", "line 3: 'soon' is not a date like 'yyyy'"),
    ],
)
def test_faults_are_named_with_their_line(load, small_blocks, content, message):
    with pytest.raises(ValueError, match=rf"t\.arff, {message}"):
        load(content, "t.arff")
