"""Unpacks the etcd project's own build for PLATFORM under FOLDER, and prints where its programs are."""

import hashlib
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.request import urlopen

VERSION = "v3.5.21"
RELEASE = f"https://github.com/etcd-io/etcd/releases/download/{VERSION}"


def download(name: str) -> bytes:
    try:
        with urlopen(f"{RELEASE}/{name}", timeout=60) as response:
            return response.read()
    except OSError as error:
        sys.exit(f"error: cannot download {RELEASE}/{name}: {error}")


def fetch(platform: str, folder: Path) -> Path:
    home = folder / f"etcd-{VERSION}-{platform}"
    if not home.exists():
        name = home.name + (".tar.gz" if platform.startswith("linux") else ".zip")
        content = download(name)
        if hashlib.sha256(content).hexdigest() not in download("SHA256SUMS").decode().split():
            sys.exit(f"error: {name} does not match its published checksum")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            Path(scratch, name).write_bytes(content)
            shutil.unpack_archive(Path(scratch, name), scratch)
            Path(scratch, home.name).rename(home)
    return home


if __name__ == "__main__":
    print(fetch(sys.argv[1], Path(sys.argv[2])), end="")
