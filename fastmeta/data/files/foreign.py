"""Formats that are not read, each with the way out."""

import re

from fastmeta.data.files.text import TextFile

_CONVERT = "Convert it to CSV or Parquet"
_SAS = "a SAS file. Open it with pandas.read_sas"
_BY_START = {
    rb"\x93NUMPY": "a NumPy array. Open it with numpy.load(path, mmap_mode='r')",
    rb"ARROW1|FEA1\0": "an Arrow file. Open it with pyarrow.feather.read_table",
    rb"ORC[\0-\x08\x0a-\x1f].*\0": "an ORC file. Open it with pyarrow.orc.read_table",
    rb"Obj\x01": f"an Avro file. {_CONVERT}",
    rb"MATLAB 7\.3 MAT": "a MATLAB file in HDF5. Open it with h5py",
    rb"MATLAB \d\.\d MAT": "a MATLAB file. Open it with scipy.io.loadmat",
    rb"\x89HDF": "an HDF5 file. Open it with h5py or pandas.read_hdf",
    rb"CDF[\x01\x02\x05]": "a NetCDF file. Open it with xarray.open_dataset",
    rb"\$FL[23]": "an SPSS file. Open it with pandas.read_spss",
    rb"<stata_dta>|[n-s][\x01\x02]\x01\0": "a Stata file. Open it with pandas.read_stata",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": _SAS,
    rb"RD[AX][23]\n|X\n\0\0\0": "an R file. In R, save the table with write.csv",
    rb"\x80[\x02-\x05].*\0": "a pickle. If you trust it, open it with pandas.read_pickle",
    rb".{257}ustar(?:\0|  \0)": "a tar archive. Unpack it first",
    rb"SQLite format 3": "a database. Export a table as CSV or Parquet",
    rb"%PDF-": "a PDF document, not a table",
    rb"\s*<(?i:!doctype\s+html|html)": "a web page, not a table. Download the raw file",
    rb"\s*<\?xml": f"XML. {_CONVERT}",
    rb'\s*\[?\s*\{\s*"': f"JSON. {_CONVERT}",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file with git lfs pull",
}


def refuse_foreign(text: TextFile) -> None:
    start = text.start.removeprefix(b"\xef\xbb\xbf")
    for pattern, what in _BY_START.items():
        if re.match(pattern, start, re.DOTALL):
            raise text.error(None, f"this is {what}.")
