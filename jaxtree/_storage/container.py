"""The model file: an uncompressed ZIP of one JSON document and the .npy arrays that it names."""

import io
import json
import math
import os
import zipfile
from typing import Any, BinaryIO

import numpy as np

from jaxtree._storage.atomic import replacing

DOCUMENT = "model.json"
# The dtype kinds whose bytes are the values themselves, never pointers or records.
PLAIN_KINDS = "biufSUMm"


def write_state(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    """`state` is JSON's types with arrays among the leaves. Equal states give equal bytes."""
    members: dict[str, np.ndarray] = {}

    def refer(array: np.ndarray) -> dict[str, str]:
        name = f"arrays/{len(members)}.npy"
        members[name] = np.asarray(array, order="C")
        return {"member": name}

    document = json.dumps(state, default=refer, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), document)
        for name, array in members.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_state(file: BinaryIO) -> Any:
    """Memory and time are bounded by the size of the file, whatever its headers claim."""
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
            raise ValueError("it is compressed, which a model file never is")
        if sum(max(entry.file_size, entry.compress_size) for entry in entries) > size:
            raise ValueError("it claims to hold more bytes than it has")
        unread = {entry.filename: entry for entry in entries}

        def take(name: str) -> bytes:
            return archive.read(unread.pop(name))

        def resolve(item: dict[str, Any]) -> Any:
            return _array(take(item["member"])) if item.keys() == {"member"} else item

        return json.loads(take(DOCUMENT), object_hook=resolve)


def _array(data: bytes) -> np.ndarray:
    """Unlike `np.load`, compares the header with the bytes before it allocates."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
    if by_columns or dtype.kind not in PLAIN_KINDS:
        raise ValueError("an array is not of plain values in row order")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError(f"an array claims the shape {shape}, which its bytes do not fill")
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape).copy()
