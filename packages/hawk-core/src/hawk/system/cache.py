"""Compiled code on disk, so that a kernel is compiled once for all processes.

An entry is a SHA-256 checksum and then the backend's bytes. The checksum covers the key too, so a
file that is damaged, or is another entry's, is simply built again. An artifact carries entries of
the same form, and while a kernel from it lives they answer before any folder does.
"""

import contextlib
import hashlib
import os
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path

from hawk.errors import BadType
from hawk.system import eviction
from hawk.system.files import write_whole

_CHECKSUM = hashlib.sha256().digest_size
_MOST_IN_MEMORY = 256
_unwritten: dict[Path, bytes] = {}

_offered: weakref.WeakValueDictionary[int, "Binaries"] = weakref.WeakValueDictionary()


class Binaries:
    """Compiled code by the digest of its key, which every cache serves for as long as this lives.

    A key says all that its code depends on, so it does not matter which plan or graph asks.
    """

    def __init__(self, payloads: Mapping[str, bytes]) -> None:
        self.payloads = payloads
        _offered[id(self)] = self

    def __reduce__(self) -> tuple[object, ...]:
        return Binaries, (self.payloads,)


class Cache:
    """Keeps compiled code on disk.

    Args:
        folder: Where to keep it. The default is `HAWK_CACHE_DIR`, or else the user's cache
            directory.

    Examples:
        >>> Cache("build/kernels").folder.name
        'kernels'
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        path = os.fspath(folder) if isinstance(folder, os.PathLike) else folder
        if path is not None and (not isinstance(path, str) or "\0" in path):
            raise BadType(f"cache_dir is {folder!r}; give the path of a folder")
        #: The folder that was asked for, if any.
        self.chosen = _absolute(path) if path else None

    @property
    def folder(self) -> Path:
        """The folder that holds the entries."""
        if self.chosen:
            return self.chosen
        if named := os.environ.get("HAWK_CACHE_DIR"):
            return _absolute(named)
        import platformdirs

        return platformdirs.user_cache_path("hawk", appauthor=False)

    def fetch(self, key: str, build: Callable[[], bytes]) -> bytes:
        """Looks some code up, and builds and stores it if it is missing.

        Args:
            key: All that the code depends on: its source, the options, the processor's features
                and the compiler's version.
            build: Makes the code.

        Returns:
            The bytes that are stored under the key.

        Examples:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     Cache(folder).fetch("source", lambda: b"code")
            ...     Cache(folder).fetch("source", lambda: b"never built")
            b'code'
            b'code'
        """
        digest = digest_of(key)
        for reference in _offered.valuerefs():  # a copy, for other threads may be loading
            if (binaries := reference()) and digest in binaries.payloads:
                return binaries.payloads[digest]
        path, bound = self.folder / f"{digest}.hawk", eviction.size_bound()
        with contextlib.suppress(OSError):
            if (stored := unsealed(digest, path.read_bytes())) is not None:
                eviction.note_use(path)
                return stored
        payload = _unwritten.get(path) or build()
        if not _store(path, sealed(digest, payload), bound):
            if len(_unwritten) >= _MOST_IN_MEMORY:
                _unwritten.clear()
            _unwritten[path] = payload
        return payload

    def entries(self) -> list[Path]:
        """Lists what the cache holds.

        Returns:
            Its files, the least recently used first.

        Examples:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     code = Cache(folder).fetch("source", lambda: b"code")
            ...     [path.suffix for path in Cache(folder).entries()]
            ['.hawk']
        """
        return [Path(entry.path) for entry in eviction.entries_in(self.folder)]


def _store(path: Path, entry: bytes, bound: int) -> bool:
    """Writes an entry, and tells whether the cache and its disk could take it."""
    if len(entry) > bound:
        return False
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # entries are code
        # The checksum tells if the power failed, so there is no need to wait for the disk.
        write_whole(path, lambda file: file.write(entry), durable=False)
        eviction.note_write(path, len(entry), bound)
    except OSError:
        return False
    return True


def digest_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def sealed(digest: str, payload: bytes) -> bytes:
    """The entry that holds `payload` under the key with this digest."""
    return hashlib.sha256(bytes.fromhex(digest) + payload).digest() + payload


def unsealed(digest: str, entry: bytes) -> bytes | None:
    """An entry's payload, or None if it is damaged or is another key's."""
    payload = entry[_CHECKSUM:]
    return payload if entry == sealed(digest, payload) else None


def _absolute(folder: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(folder)))
