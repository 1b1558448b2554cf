import subprocess
import sys

from tests.files.test_arff import HEADER
from tests.files.test_csv_forms import FORMS


def test_reading_and_writing_import_nothing_slow(saved, tmp_path):
    dates = "d,b,n\n31 Jan 2024,true,1\n1 Feb 2024,false,-\n"
    contents = [*FORMS.values(), dates, "d\n13/01/2024\n", HEADER + "1,a\n", HEADER + "{0 1}\n"]
    paths = [str(saved(content, str(index))) for index, content in enumerate(contents)]
    script = """
import sys
from fastmeta.data.files import write_table
from fastmeta.data.read import read
for path in sys.argv[1:]:
    for suffix in (".csv", ".parquet"):
        write_table(read(path), path + suffix)
        read(path + suffix)
print({"pandas", "sklearn", "numba"} & set(sys.modules))
"""
    run = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert run.stdout == "set()\n", run.stderr
