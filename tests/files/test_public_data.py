import csv

from fastmeta.data.files import read


def test_every_corpus_file_has_its_listed_shape(data_dir):
    with (data_dir / "corpus.csv").open() as listing:
        for entry in csv.DictReader(listing):
            table = read(data_dir / "corpus" / entry["file"])
            classes = set(table[entry["target"]].to_pylist()) - {None}
            found = (table.num_rows, table.num_columns - 1, len(classes))
            listed = tuple(int(entry[key]) for key in ("rows", "columns", "classes"))
            assert found == listed, entry["file"]
