"""Writes archives whose bytes depend only on the files' contents, and not on who made them or when."""

import gzip
import tarfile
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

# The earliest time that a zip can hold.
DATE = (1980, 1, 1, 0, 0, 0)
SECONDS = 315532800
PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def mode(file: Path) -> int:
    """By the content, since a program loses its mode on the way between two of GitHub's jobs."""
    with file.open("rb") as content:
        return 0o755 if content.read(4) in PROGRAM_STARTS else 0o644


def files_in(folder: Path, prefix: str = "") -> dict[str, Path]:
    return {f"{prefix}{file.relative_to(folder)}": file for file in folder.rglob("*") if file.is_file()}


def write_zip(path: Path, files: Mapping[str, Path], level: int) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in sorted(files.items()):
            entry = zipfile.ZipInfo(name, DATE)
            entry.external_attr = (0o100000 | mode(file)) << 16
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED, level)


def write_tar(path: Path, files: Mapping[str, Path], level: int) -> None:
    folders = {str(parent) for name in files for parent in PurePosixPath(name).parents} - {"."}
    with gzip.GzipFile(path, "wb", level, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        for name in sorted([*folders, *files]):
            entry = tarfile.TarInfo(name)
            entry.mtime = SECONDS
            if name in folders:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(entry)
            else:
                entry.size, entry.mode = files[name].stat().st_size, mode(files[name])
                with files[name].open("rb") as content:
                    archive.addfile(entry, content)
