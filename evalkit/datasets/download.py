"""Files of a public data set, pinned by commit and checksum."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalkit.errors import ReadError
from evalkit.models.cache import cache_path

HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Origin:
    name: str
    repository: str
    commit: str
    folder: str
    checksums: Mapping[str, str]  # SHA-256, by file

    def fetch(self, file: str) -> Path:
        """The checked file: from `EVALKIT_DATA` if that is set, or else downloaded once."""
        import pooch

        if folder := os.environ.get("EVALKIT_DATA"):
            path = Path(folder).expanduser() / self.name / file
            if not path.is_file():
                raise ReadError(
                    f"EVALKIT_DATA is set, but there is no file {path}. "
                    f"Save {self._address(file)} there, or unset EVALKIT_DATA to download it."
                )
            if pooch.file_hash(str(path)) != self.checksums[file]:
                raise ReadError(
                    f"{path} doesn't have the expected checksum. "
                    f"Replace it with {self._address(file)}."
                )
            return path
        files = pooch.create(
            cache_path().parent / "datasets" / self.name,
            self._address(""),
            registry=dict(self.checksums),
        )
        try:
            return Path(
                files.fetch(file, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS))
            )
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
            raise ReadError(
                f"{self._address(file)} could not be downloaded ({cause}). Try again, or save it "
                f"as FOLDER/{self.name}/{file} and set EVALKIT_DATA to FOLDER."
            ) from None  # a proxy's address, which the cause repeats, can hold a password

    def _address(self, file: str) -> str:
        return f"{HOST}/{self.repository}/{self.commit}/{self.folder}/{file}"
