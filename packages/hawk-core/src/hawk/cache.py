"""Compiled code on disk, so that a kernel is compiled once for all processes.

An entry is a SHA-256 checksum and then the backend's bytes. The checksum covers the key too, so a
file that is damaged, or is another entry's, is simply built again.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from hawk.errors import BadType

_ENTRY = re.compile(r"[0-9a-f]{64}\.hawk(\.[0-9a-f]{16}\.part)?")
_CHECKSUM = hashlib.sha256().digest_size
_MOST_IN_MEMORY = 256
_unwritten: dict[Path, bytes] = {}


class Cache:
    """The cache in `folder`, else in `HAWK_CACHE_DIR`, else in the user's cache directory."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        path = os.fspath(folder) if isinstance(folder, os.PathLike) else folder
        if path is not None and (not isinstance(path, str) or "\0" in path):
            raise BadType(f"cache_dir is {folder!r}; give the path of a folder")
        #: The folder that was asked for, if any.
        self.chosen = _absolute(path) if path else None

    @property
    def folder(self) -> Path:
        if self.chosen:
            return self.chosen
        if named := os.environ.get("HAWK_CACHE_DIR"):
            return _absolute(named)
        import platformdirs

        return platformdirs.user_cache_path("hawk", appauthor=False)

    def fetch(self, key: str, build: Callable[[], bytes]) -> bytes:
        """The bytes stored under `key`, built now if need be.

        The key must hold all that the bytes depend on: the code, the options, the processor's
        features and the compiler's version.
        """
        digest = hashlib.sha256(key.encode(errors="surrogatepass"))
        path = self.folder / f"{digest.hexdigest()}.hawk"

        def checksum(payload: bytes) -> bytes:
            return hashlib.sha256(digest.digest() + payload).digest()

        with contextlib.suppress(OSError):
            entry = path.read_bytes()
            if entry[:_CHECKSUM] == checksum(entry[_CHECKSUM:]):
                return entry[_CHECKSUM:]
        payload = _unwritten.get(path) or build()
        try:
            _write_atomically(path, checksum(payload) + payload)
        except OSError:
            if len(_unwritten) >= _MOST_IN_MEMORY:
                _unwritten.clear()
            _unwritten[path] = payload
        return payload

    def entries(self) -> list[Path]:
        """The files of the cache. Whatever else is in its folder is not ours."""
        try:
            paths = sorted(self.folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [path for path in paths if _ENTRY.fullmatch(path.name) and path.is_file()]


def _absolute(folder: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(folder)))


def _write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # entries are code
    part = path.with_name(f"{path.name}.{os.urandom(8).hex()}.part")
    try:
        part.write_bytes(content)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
