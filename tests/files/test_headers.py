"""What stands above the data is read rightly, or else a warning names the doubt."""

import pytest

from fastmeta import FileWarning
from fastmeta.data.files import detected_in
from fastmeta.data.files.report import warnings_of
from fastmeta.data.read import read

AREAS = "Peru,31,32,33\nChad,17,16,15\n"
YEARS = ["area", "2019", "2020", "2021"]
BANK = '"Source","Survey",\n{0}"Updated","2020-01-25",\n{0}'


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("area,2019,2020,2021\n" + AREAS, YEARS, 2),
        ("area,2020,2010,1995\n" + AREAS, ["area", "2020", "2010", "1995"], 2),
        ("2019,2020\n5,7\n", ["2019", "2020"], 1),
        ("area,2020-01-31,2020-02-29\nPeru,1,2\n", ["area", "2020-01-31", "2020-02-29"], 1),
        ("Ann,1990,2020\nBob,1985,2019\nAnn,1970,2001\n", ["column_0", "column_1", "column_2"], 3),
        (BANK.format("") + "area,2019,2020,2021\n" + AREAS, YEARS, 2),
        (BANK.format("\n") + "area,2019,2020,2021,\n" + AREAS.replace("\n", ",\n"), YEARS, 2),
        (BANK.format("\n") + "area,2019,2020\nPeru,1,\nChad,3,4\n", YEARS[:3], 2),
        (BANK.format("") + "area,size,count,rank\n" + AREAS, ["area", "size", "count", "rank"], 2),
        ("a\tb\n1\t0.5\t3\n", ["column_0", "a", "b"], 1),
        ("a b\n1 0.5 3\n2 0.7 3\n", ["column_0", "a", "b"], 2),
        ("a\tb\n1\tx\ty\n2\tx\tz\n", ["column_0", "a", "b"], 2),
        ("#aa0000,1,2\n#00bb00,3,4\nred,5,6\n", ["column_0", "column_1", "column_2"], 3),
        ("# Colours\n#aa0000,1\n#00bb00,3\n", ["column_0", "column_1"], 2),
        ("#colour,n\n#aa0000,1\nred,3\n", ["#colour", "n"], 2),
        ("# of kids,v\n1,2\n3,4\n", ["# of kids", "v"], 2),
        ("# a,b\n1.000000000000000000e+00,2.500000000000000000e+00\n", ["a", "b"], 1),
        ("Sales,,\n,x,y\n0,1.5,2\n1,2.5,3\n", ["column_0", "x", "y"], 2),
        ("Trial 1,\nDose,Response\n1,2\n3,4\n", ["Dose", "Response"], 2),
        ("a,b\nd,c\nd,d\nc,c\n", ["a", "b"], 3),
        ("1 10:30\n2 11:45\n", ["column_0", "column_1"], 2),
    ],
)
def test_tables_that_leave_no_doubt(load, content, names, rows):
    table = load(content)
    assert (table.column_names, table.num_rows, warnings_of(table.schema)) == (names, rows, [])


ASKED = ["Cook? Response", "Days? Mon", "Days? Tue"]
NUMBERED = ["column_0", "column_1"]


@pytest.mark.parametrize(
    ("content", "names", "rows", "warning"),
    [
        ("dose,10,20,30\nA,5,2,9\nB,7,8,1\n", ["dose", "10", "20", "30"], 2, "but may be data"),
        ("area,2020\nPeru,33\nChad,16\n", NUMBERED, 3, "but may be the header"),
        ("a,b\n1,0.5,3\n2,0.7,4\n", ["column_0", "a", "b"], 2, "one field fewer"),
        ("a\tb\n17\t0.5\t3\n4\t0.7\t4\n", ["column_0", "a", "b"], 2, "one field fewer"),
        ("Cook?,Days?,\nResponse,Mon,Tue\nYes,1,0\nNo,0,1\n", ASKED, 2, "Lines 1 and 2"),
        ("Cook?,Days?,\nResponse,Mon,Tue\nYes,Mon,\nNo,,Tue\n", ASKED, 2, "Lines 1 and 2"),
        (
            "Cook?,Days?,,\nResponse,Mon,Tue,Wed\nYes,Mon,,\nNo,,Tue,Wed\nNo,Mon,Tue,\n",
            [*ASKED, "Days? Wed"],
            3,
            "Lines 1 and 2",
        ),
        (
            "Sales\n\n,2019,,2020,\narea,m,f,m,f\nPeru,1,2,3,4\nChad,5,6,7,9\n",
            ["area", "2019 m", "2019 f", "2020 m", "2020 f"],
            2,
            "Lines 3 and 4",
        ),
        ("id,x,x\n,min,max\n1,2,3\n4,5,6\n", ["id", "x min", "x max"], 2, "Lines 1 and 2"),
        ("Author,Ann,,\na,b,c,d\n" + AREAS, [*"abcd"], 2, "Skipped line 1, 'Author,Ann,,'"),
        ("#version,2\na,b\n1,2\n3,4\n", ["a", "b"], 2, "Skipped line 1, '#version,2'"),
        ("a\tb\nd\td\n\tclass\nx\tp\ny\tq\n", ["a", "b"], 2, "Skipped line 2, .* line 3"),
        ("a\tb\nc\tp q\n\tclass\n1\tp\n2\tq\n", ["a", "b"], 2, "Skipped line 2, .* line 3"),
        ("a\tb\ndiscrete\tstring\n\t\nx\tp\ny\tq\n", ["a", "b"], 2, "Skipped line 2"),
        ("By,Ann\nAt,Rome\n\na,b\nx,p\ny,p\n", ["By", "Ann"], 4, "set the skip_rows option to 3"),
        ("# rooms,v\n1,2\n3,4\n", ["rooms", "v"], 2, "The # before 'rooms'"),
        (
            "a\tb\n18.0   8\tford pinto\n15.5   6\tvw\n",
            ["a", "b"],
            2,
            "'18.0   8' is read as one cell",
        ),
    ],
)
def test_a_guess_gets_a_warning(saved, content, names, rows, warning):
    with pytest.warns(FileWarning, match=warning):
        table = read(saved(content))
    assert (table.column_names, table.num_rows) == (names, rows)


def test_header_rows_settles_it_and_is_reported(load):
    content = "Cook?,Days?,\nResponse,Mon,Tue\nYes,1,0\nNo,0,1\n"
    table = load(content, **detected_in(load(content).schema))
    assert (table.column_names, warnings_of(table.schema)) == (ASKED, [])
    assert load("a,b\nm,kg\n1,2\n", header_rows=2).to_pydict() == {"a m": [1], "b kg": [2]}


def test_spaces_and_tabs_together(load):
    table = load('18.0   8   307.\t"make 1"\n15.0   6   ?   \t"make, 2"\n14.5   4   97.5\t"vw"\n')
    assert [*table.to_pydict().values()] == [
        [18, 15, 14.5],
        [8, 6, 4],
        [307, None, 97.5],
        ["make 1", "make, 2", "vw"],
    ]
    assert load("name\tplace\nAnn\t1.5 2.5\nBob\t3.5 4.5\n").column_names == ["name", "place"]
