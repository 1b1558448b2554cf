"""The kind of a column is decided by the whole file, wherever its odd cells stand."""

from datetime import datetime

import pyarrow as pa
import pytest

from fastmeta.data.files import notes_of


def column_of(load, cells, **options):
    table = load("x,n\n" + "".join(f'"{cell}",1\n' for cell in cells), **options)
    return table["x"].to_pylist(), notes_of(table.schema)


def test_a_decimal_and_a_word_at_row_500_000(load):
    table = load("a,b\n" + "1,2\n" * 499_999 + "2.5,oops\n3,4\n")
    assert table.schema.types == [pa.float64(), pa.int64()]
    assert table.slice(499_998).to_pydict() == {"a": [1, 2.5, 3], "b": [2, None, 4]}
    (note,) = notes_of(table.schema)
    assert "Column 'b': 'oops' in row 500,000 (line 500,001)" in note


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "?", "NA", "n/a", " ", "2"], [1, None, None, None, None, 2]),
        (["1", "inf", "-Infinity", "1e3"], [1, float("inf"), -float("inf"), 1000]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["TRUE", "false", "tRue"], [True, False, True]),
        (["true", "maybe", "false"], ["true", "maybe", "false"]),
        (["None", "Some"], ["None", "Some"]),
        (["0x10", "0x1F"], ["0x10", "0x1F"]),
        (["192.168.100.200", "10.100.100.100"], ["192.168.100.200", "10.100.100.100"]),
        (["10:30", "11:45"], ["10:30", "11:45"]),
        (["1,23,456.5", "1'000"], [123456.5, 1000]),
        (["", ""], [None, None]),
    ],
)
def test_kinds(load, cells, values):
    assert column_of(load, cells) == (values, [])


def test_units_are_taken_off_with_a_note(load):
    values, (note,) = column_of(load, ["12%", "0.5 %", "-3%"])
    assert values == [12, 0.5, -3]
    assert "'%'" in note


def test_placeholders_never_make_a_column_text(load):
    values, (note,) = column_of(load, ["1", "-", "#DIV/0!", "None", "-"])
    assert values == [1, None, None, None, None]
    assert "4 cells, the first '-' in row 2 (line 3)" in note


def test_many_words_make_a_column_text_but_not_in_silence(load):
    cells = ["2", "3", "4", "5more"] * 5
    values, (note,) = column_of(load, cells)
    assert values == cells
    assert "read as text" in note
    assert "'5more' in row 4 (line 5)" in note


def test_levels_that_look_alike_get_a_note(load):
    values, (note,) = column_of(load, ["red", "Red.", "blue"])
    assert values == ["red", "Red.", "blue"]
    assert "'red' and 'Red.'" in note


@pytest.mark.parametrize(
    ("cell", "instant"),
    [
        ("2024-01-31", (2024, 1, 31)),
        ("2024/1/31", (2024, 1, 31)),
        ("31/01/2024", (2024, 1, 31)),
        ("1/31/2024 12:05 AM", (2024, 1, 31, 0, 5)),
        ("1/31/1999 1:05:09 pm", (1999, 1, 31, 13, 5, 9)),
        ("01.02.2024", (2024, 2, 1)),
        ("31-Jan-2024", (2024, 1, 31)),
        ("September 5, 1924", (1924, 9, 5)),
        ("2024-01-31T23:30:00.25-01:30", (2024, 2, 1, 1, 0, 0, 250000)),
        ("2024-01-31 10:00:00.123456789Z", (2024, 1, 31, 10, 0, 0, 123456)),
        ("01/01/2024", (2024, 1, 1)),
    ],
)
def test_dates(load, cell, instant):
    assert column_of(load, [cell, ""]) == ([datetime(*instant), None], [])


@pytest.mark.parametrize(
    ("cell", "day"),
    [("3/25/52", "2052-03-25"), ("31/1/99 1:05 pm", "1999-01-31"), ("31-Jan-24", "2024-01-31")],
)
def test_a_guessed_century_gets_a_warning(load, cell, day):
    (value,), (note,) = column_of(load, [cell])
    assert str(value.date()) == day
    assert f"Column 'x': '{cell}' is read as {day}: two-digit years" in note


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $3.50 ", " $-   ", " $(1.25)"], [3.5, 0, -1.25]),
        (["$-", "$ -", "$-", "$2", "$-"], [0, 0, 0, 2, 0]),
        (["3,50 €", "-   €", "\u2013\u00a0€"], [3.5, 0, 0]),
        (["£-", "£-"], [0, 0]),
        (["CHF 1.5", "CHF -"], [1.5, 0]),
    ],
)
def test_the_zero_of_accounts(load, cells, values):
    found, notes = column_of(load, cells)
    assert found == values
    assert not any("missing" in note for note in notes)


@pytest.mark.parametrize("label", ["5-", "(5)"])
def test_a_label_that_reads_as_a_negative_number_gets_a_warning(load, label):
    values, (note,) = column_of(load, [label, "10-"])
    assert values == [-5, -10]
    assert f"Column 'x': '{label}' is read as -5" in note
    assert column_of(load, [label], text=["x"]) == ([label], [])


def test_na_among_codes_gets_a_warning_wherever_it_stands(load, small_blocks):
    cells = ["EU", "AS", "AF"] * 100 + ["NA"]
    values, (note,) = column_of(load, cells)
    assert values[-1] is None
    assert "Column 'x': 'NA' is read as missing, but may be a code like 'EU'" in note
    assert column_of(load, cells, missing=[""]) == (cells, [])
    assert column_of(load, ["EU", "AS", "?"])[1] == column_of(load, ["Yes", "No", "NA"])[1] == []


def test_na_in_many_columns_is_one_warning(load):
    (note,) = notes_of(load("a,b,c\nEU,Gd,US\nNA,NA,NA\nAS,Ex,DE\n").schema)
    assert "Column 'a': 'NA' is read as missing" in note
    assert "2 more, such as 'b'" in note


def test_a_day_that_does_not_exist_is_missing_with_a_note(load):
    values, (note,) = column_of(load, ["2023-02-28"] * 5 + ["2023-02-29"])
    assert values[-2:] == [datetime(2023, 2, 28), None]
    assert "'2023-02-29' in row 6" in note


def test_the_order_of_day_and_month_is_never_guessed(load):
    with pytest.raises(ValueError, match=r"line 2: '01/02/2024' in column 'x'.*dayfirst"):
        column_of(load, ["01/02/2024"])
    assert column_of(load, ["01/02/2024"], dayfirst=True)[0] == [datetime(2024, 2, 1)]
    assert column_of(load, ["01/02/2024"], dayfirst=False)[0] == [datetime(2024, 1, 2)]
    assert load("a,b\n01/02/2024,13/02/2024\n")["a"].to_pylist() == [datetime(2024, 2, 1)]


def test_a_mark_that_may_be_decimal_or_thousands_is_never_guessed_in_silence(load):
    with pytest.raises(ValueError, match=r"line 3: '1,234' in column 'a'.*decimal option"):
        load("a;b\n7;1\n1,234;2\n")
    assert "'1.234' is read with a decimal point" in notes_of(load("a;b\n1.234;2\n").schema)[-1]
    assert "'1.234' is read with" in notes_of(load('a,b\n1.234,"2,5"\n').schema)[-1]


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("1", "2.5", 1.0, 2.5),
        ("1", "2,5", 1.0, 2.5),
        ("1", "0x10", 1, None),
        ("1", "true", 1, None),
        ("", "word", None, "word"),
        ("", "7", None, 7),
        ("", "2024-05-06", None, datetime(2024, 5, 6)),
        ("true", "maybe", "true", "maybe"),
        ("a", "é", "a", "é"),
        ("01/02/2024", "13/02/2024", datetime(2024, 2, 1), datetime(2024, 2, 13)),
        ("01/02/2024", "02/13/2024", datetime(2024, 1, 2), datetime(2024, 2, 13)),
    ],
)
def test_what_comes_after_the_sample_still_counts(load, small_blocks, early, late, first, last):
    content = "x;n\n" + f"{early};1\n" * 600 + f"{late};1\n"
    values = load(content.encode("cp1252"))["x"].to_pylist()
    assert values == [first] * 600 + [last]
    assert type(values[-1]) is type(last)


def test_a_column_that_turns_to_words_keeps_its_numbers_as_text(load, small_blocks):
    cells = ["07"] * 300 + ["word"] * 300
    values, (note,) = column_of(load, cells)
    assert values == cells
    assert "'word' in row 301 (line 302)" in note


def test_rows_and_lines_are_counted_across_blocks(load, small_blocks):
    table = load(
        "Title\n\na,b\n" + '1,"x\ny"\n\n' * 200 + "oops,z\n" + "1,z\n" * 50 + "Total,251\n"
    )
    assert table.num_rows == 251
    assert "'oops' in row 201 (line 604)" in notes_of(table.schema)[-1]
