"""Builds the manual into `site/`, from a copy of the files that git does not ignore.

Zensical 0.1 walks the whole checkout, and never returns from the link `lib64` of a virtual
environment inside it.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

with tempfile.TemporaryDirectory() as name:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for file in subprocess.check_output(listing, cwd=ROOT, encoding="utf-8").split("\0"):
        if (ROOT / file).is_file():
            Path(name, file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, Path(name, file))
    build = [sys.executable, "-m", "zensical", "build", "--strict"]
    if status := subprocess.call(build, cwd=name):
        raise SystemExit(status)
    shutil.rmtree(ROOT / "site", ignore_errors=True)
    shutil.copytree(Path(name, "site"), ROOT / "site")
