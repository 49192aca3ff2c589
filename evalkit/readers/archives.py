"""The members of a zip archive, including Zstandard ones, within the limits on size."""

import copy
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import zstandard

from evalkit.errors import ReadError
from evalkit.frames.literals import loads
from evalkit.readers.source import Source
from evalkit.readers.streams import MAX_DOCUMENT_BYTES

_ZSTANDARD = 93  # zipfile reads this method only from Python 3.14
_DAMAGE = (zipfile.BadZipFile, zlib.error, zstandard.ZstdError, EOFError, OSError, RuntimeError)


class Archive:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self.members = {member.filename: member for member in file.infolist()}  # the last wins

    def read_json(self, name: str) -> Any:
        data = self.read(name)
        try:
            return loads(data)
        except ValueError as error:
            raise ReadError(f"{name} is not valid JSON ({error})") from error

    def read(self, name: str) -> bytes:
        """A member's bytes, and never more of them than it declares."""
        member = self.members[name]
        if member.file_size > MAX_DOCUMENT_BYTES:
            raise ReadError(f"{name} is over the limit of {MAX_DOCUMENT_BYTES >> 20} MB")
        try:
            if member.compress_type == _ZSTANDARD:
                return self._read_zstandard(member)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ReadError(f"{name} uses zip method {member.compress_type}, which isn't read")
            with self._file.open(member) as stream:
                return stream.read(member.file_size + 1)
        except _DAMAGE as error:
            raise ReadError(f"{name} is damaged: {error}") from error

    def _read_zstandard(self, member: zipfile.ZipInfo) -> bytes:
        raw = copy.copy(member)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
        del raw.CRC  # it is the checksum of the decompressed bytes
        with self._file.open(raw) as stream:
            reader = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
            data = reader.read(member.file_size + 1)
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile("its size or checksum is wrong")
        return data


@contextmanager
def open_archive(source: Source) -> Iterator[Archive]:
    if source.path is None:
        raise ReadError(f"{source.name} is not a file, so it can't be read as an archive.")
    try:
        file = zipfile.ZipFile(source.path)
    except (*_DAMAGE, ValueError) as error:
        raise ReadError(f"{source.name} is a damaged or unfinished archive: {error}") from error
    with file:
        unpacked = sum(member.file_size for member in file.infolist())
        source.check_expansion(unpacked, source.path.stat().st_size)
        yield Archive(file)
