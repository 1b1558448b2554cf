# ruff: noqa: RUF001
import pytest

from fastmeta import FileWarning
from fastmeta.data.read import read

WESTERN = "Zoé é Größe £x €3x °C µg m² it’s São Tromsø Città Zürich Besançon Málaga ½ Œuvre"
SAMPLES = [
    ("Москва", "cp1251"),
    ("Москва", "koi8-r"),
    ("Łódź", "cp1250"),
    ("Plzeň Příbram", "cp1250"),
    ("北京", "gbk"),
    ("臺北", "big5"),
    ("東京", "shift_jis"),
    ("서울", "cp949"),
    ("Αθήνα", "cp1253"),
    ("İstanbul Şişli", "cp1254"),
    ("ירושלים", "cp1255"),
    ("القاهرة", "cp1256"),
    ("Москва", "utf-16-le"),
    ("北京", "utf-16-be"),
    ("北京", "utf-32-le"),
    *((word, "cp1252") for word in WESTERN.split()),
]


@pytest.mark.parametrize(("word", "encoding"), SAMPLES)
@pytest.mark.parametrize("rows_before", [0, 300])
def test_one_word_is_enough_wherever_it_stands(load, small_blocks, word, encoding, rows_before):
    content = "city,n\n" + "Paris,1.25\n" * rows_before + f"{word},2\n"
    assert load(content.encode(encoding))["city"][-1].as_py() == word


def test_arff_too(load):
    table = load("@attribute city {Москва,Омск}\n@data\nОмск\n".encode("cp1251"))
    assert table["city"].to_pylist() == ["Омск"]


def test_a_close_call_gets_a_warning_that_shows_both_readings(saved):
    path = saved("city,n\nČeský Krumlov,1\n".encode("cp1250"))
    with pytest.warns(
        FileWarning, match="The encoding is a guess: .*'Český Krumlov'.* Pass encoding="
    ):
        read(path)
    assert read(path, encoding="cp1250")["city"].to_pylist() == ["Český Krumlov"]
