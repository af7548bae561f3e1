"""The notices that the licences of a release's parts ask for."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LEAFLET_CARRIER = "ferro-json-ui"
NOTICE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
PREFACE = """\
A release of Arbora includes the work of others, under these terms.

etcd and etcdctl are unchanged programs of the etcd project (https://github.com/etcd-io/etcd), under the
Apache License 2.0, whose text is in LICENSE-APACHE.

arbora includes Leaflet, Rust's standard library (MIT OR Apache-2.0), SQLite (public domain) and the crates
below, all unchanged. The source of each crate is at https://crates.io/crates/NAME/VERSION.
It is based in part on the work of the Independent JPEG Group.
"""

Package = dict[str, Any]


def cargo(*words: str) -> str:
    return subprocess.check_output(["cargo", *words, "--locked", "--features", "etcd"], encoding="utf-8")


def linked(packages: list[Package], target: str) -> list[Package]:
    """The metadata alone would also list optional crates that no feature turns on."""
    tree = cargo("tree", "--workspace", "--edges=normal,no-proc-macro", "--prefix=none", "--target", target)
    names = {tuple(line.split()[:2]) for line in tree.splitlines()}
    return [crate for crate in packages if crate["source"] and (crate["name"], f"v{crate['version']}") in names]


def licence_texts(folder: Path) -> Iterator[str]:
    """At any depth, for the sake of the C libraries that some crates carry."""
    for path in sorted(folder.rglob("*")):
        if NOTICE_FILE.match(path.name) and path.is_file() and path.suffix != ".rs":
            yield path.read_text(encoding="utf-8", errors="replace").strip("\n")


def third_party_notices(target: str) -> str:
    packages = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    [carrier] = [crate for crate in packages if crate["name"] == LEAFLET_CARRIER]
    [leaflet] = licence_texts(Path(carrier["manifest_path"]).parent / "assets/leaflet")

    listing, covered = [], defaultdict(list, {leaflet: ["Leaflet"]})
    for crate in linked(packages, target):
        name = f"{crate['name']} {crate['version']}"
        # Some crates ship no text, and then this line is their credit.
        listing.append("; ".join(filter(None, [f"{name}: {crate['license']}", ", ".join(crate["authors"])])))
        for text in dict.fromkeys(licence_texts(Path(crate["manifest_path"]).parent)):
            covered[text].append(name)
    sections = [f"{'=' * 80}\n{', '.join(names)}\n\n{text}\n" for text, names in covered.items()]
    return "\n".join([PREFACE, *listing, "", *sections])
