"""A read-only view of the files in a folder or an archive. Archives are never unpacked."""

import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

_READ_ERRORS = (OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class _Entry:
    read: Callable[[], bytes]
    stamp: Callable[[], tuple[int, int]]  # changes when the content does


class Files:
    """The files under :attr:`path`, named relative to it. Made by :func:`open_files`."""

    def __init__(self, path: Path, entries: Iterable[tuple[str, _Entry]]) -> None:
        self.path = path
        named = ((PurePosixPath(name), entry) for name, entry in entries)
        self._entries = {name: entry for name, entry in named if not _is_litter(name)}

    def __iter__(self) -> Iterator[PurePosixPath]:
        """The names in storage order, the only one in which a compressed tar reads quickly."""
        return iter(self._entries)

    def __contains__(self, name: PurePosixPath) -> bool:
        return name in self._entries

    def read(self, name: PurePosixPath, parse: Callable[[bytes], T]) -> T:
        """``parse`` of one file's content. A failure is a ``ValueError`` that names the file."""
        if name not in self:
            raise FileNotFoundError(f"{self.path / name} is missing")
        with self.blame(name):
            return parse(self._entries[name].read())

    @contextmanager
    def blame(self, name: PurePosixPath) -> Iterator[None]:
        """Turns a failure to read or parse into a ``ValueError`` that names the file."""
        try:
            yield
        except _READ_ERRORS as error:
            raise ValueError(f"cannot read {self.path / name}: {error}") from error

    def only_copy(self, copies: dict[PurePosixPath, T]) -> tuple[PurePosixPath, T]:
        """The one entry of ``copies``, whose keys are the folders found to hold a data set."""
        if len(copies) > 1:
            folders = ", ".join(sorted(map(str, copies)))
            raise ValueError(f"{self.path} holds several data sets ({folders}); give one's folder")
        (entry,) = copies.items()
        return entry

    def read_all(
        self, parsers: Mapping[PurePosixPath, Callable[[bytes], T]]
    ) -> dict[PurePosixPath, T]:
        """:meth:`read` of each file with its parser, under a progress bar if that takes long."""
        names = [name for name in parsers if name not in self]  # first, so as to fail at once
        names += [name for name in self if name in parsers]
        progress = tqdm(names, desc=f"Reading {self.path.name}", unit="file", delay=2, disable=None)
        return {name: self.read(name, parsers[name]) for name in progress}

    def fingerprint(self, names: Iterable[PurePosixPath]) -> list[object]:
        """A part of a cache key that changes when one of these files changes or goes missing."""
        stamps = [(str(name), name in self and self._entries[name].stamp()) for name in names]
        return [str(self.path.resolve()), *stamps]


@contextmanager
def open_files(path: str | os.PathLike[str]) -> Iterator[Files]:
    """Opens a folder, a zip or a tar (compressed or not) for reading."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    with ExitStack() as stack:
        try:
            if path.is_dir():
                entries = _folder_entries(path)
            elif path.suffix.lower() == ".zip":
                entries = _zip_entries(stack.enter_context(zipfile.ZipFile(path)))
            else:
                entries = _tar_entries(stack.enter_context(tarfile.open(path)), path)
            files = Files(path, entries)
        except _READ_ERRORS as error:
            cause = str(error).splitlines()[0].rstrip(":")
            raise ValueError(
                f"{path} is not a folder, a whole .zip or a whole tar archive ({cause})"
            ) from error
        yield files


def _folder_entries(folder: Path) -> Iterator[tuple[str, _Entry]]:
    for parent, _, names in os.walk(folder, followlinks=True):
        for name in sorted(names):
            file = Path(parent, name)
            entry = _Entry(file.read_bytes, partial(_file_stamp, file))
            yield file.relative_to(folder).as_posix(), entry


def _zip_entries(archive: zipfile.ZipFile) -> Iterator[tuple[str, _Entry]]:
    def stamp(member: zipfile.ZipInfo) -> tuple[int, int]:
        return member.file_size, member.CRC

    for member in archive.infolist():
        if not member.is_dir():
            yield member.filename, _Entry(partial(archive.read, member), partial(stamp, member))


def _tar_entries(archive: tarfile.TarFile, path: Path) -> Iterator[tuple[str, _Entry]]:
    def read(member: tarfile.TarInfo) -> bytes:
        try:
            stream = archive.extractfile(member)
        except (KeyError, RecursionError):
            stream = None
        if stream is None:
            raise ValueError(f"it links to {member.linkname}, which is not a file in the archive")
        return stream.read()

    for member in archive:
        if member.isfile() or member.islnk() or member.issym():
            yield member.name, _Entry(partial(read, member), partial(_file_stamp, path))


def _file_stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def _is_litter(name: PurePosixPath) -> bool:
    """Whether this is hidden, or one of the shadow files that macOS puts in archives."""
    return any(part == "__MACOSX" or part.startswith(".") for part in name.parts)
