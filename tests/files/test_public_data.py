import csv

import pytest

from fastmeta.data.read import read


def test_every_corpus_file_has_its_listed_shape(data_dir):
    with (data_dir / "corpus.csv").open() as listing:
        for entry in csv.DictReader(listing):
            table = read(data_dir / "corpus" / entry["file"])
            classes = set(table[entry["target"]].to_pylist()) - {None}
            found = (table.num_rows, table.num_columns - 1, len(classes))
            listed = tuple(int(entry[key]) for key in ("rows", "columns", "classes"))
            assert found == listed, entry["file"]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("examples/USArrests.txt", (50, 5)),
        ("examples/breastcancer.csv", (569, 32)),
        ("examples/pendigits.txt", (7494, 17)),
        ("examples/zip.test.gz", (2007, 257)),
        ("arff/date.arff", (2, 1)),
        ("arff/sparse.arff", (2, 5)),
        ("arff/string.arff", (5, 2)),
        ("arff/supermarket.arff.gz", (4627, 217)),
        ("arff/zoo.arff", (101, 18)),
    ],
)
def test_the_other_files(data_dir, name, shape):
    assert read(data_dir / name).shape == shape
