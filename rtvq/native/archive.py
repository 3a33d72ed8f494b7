"""Arrays out of an `.npz` file that cannot be trusted."""

import io
import os
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtvq.errors import RtvqError

_MOST_ARRAYS = 1024


def read_arrays(path: str | os.PathLike[str], limit: int) -> dict[str, NDArray[Any]]:
    """The file may take `limit` bytes, packed or not. Nothing is unpickled.

    `np.load` would allocate whatever a header claims, before it finds the data missing.
    """
    if os.path.getsize(path) > limit:
        raise RtvqError(f"it is larger than {limit} bytes")
    with open(path, "rb") as file:
        packed = file if file.seekable() else io.BytesIO(file.read(limit))
        try:
            with zipfile.ZipFile(packed) as archive:
                members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
                if len(members) > _MOST_ARRAYS or sum(each.file_size for each in members) > limit:
                    raise RtvqError(f"it unpacks to over {limit} bytes or {_MOST_ARRAYS} arrays")
                return {each.filename[:-4]: _read(archive, each) for each in members}
        except RtvqError:
            raise
        except Exception as error:  # damage surfaces as a dozen types, from zipfile, zlib and ast
            raise RtvqError(f"it is not an intact .npz archive of numbers ({error})") from error


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> NDArray[Any]:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise RtvqError("it is not packed as NumPy packs")  # other methods unpack without bound
    with archive.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(member)
        values = np.frombuffer(bytearray(member.read(entry.file_size)), dtype)
    return values.reshape(shape, order="F" if by_column else "C")
