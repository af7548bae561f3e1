"""Packs built programs into a release's archive in dist/, and prints its path. Runs at the top of the source."""

import argparse
import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from notices import third_party_notices

FILES = ["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT"]
FOLDERS = ["docs", "deploy/chart", "deploy/slurm", "deploy/systemd"]
COMPLETIONS = {
    "bash": "arbora.bash",
    "elvish": "arbora.elv",
    "fish": "arbora.fish",
    "powershell": "_arbora.ps1",
    "zsh": "_arbora",
}


def lay_out(top: Path, target: str, programs: list[Path], host_arbora: str) -> None:
    (top / "completions").mkdir(parents=True)
    for shell, name in COMPLETIONS.items():
        (top / "completions" / name).write_bytes(subprocess.check_output([host_arbora, "completions", shell]))
    for program in programs:
        shutil.copyfile(program, top / program.name).chmod(0o755)
    for file in FILES:
        shutil.copyfile(file, top / file)
    for folder in FOLDERS:
        shutil.copytree(folder, top / folder)
    (top / "THIRD-PARTY-NOTICES.txt").write_text(third_party_notices(target), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--built", type=Path, required=True, help="the folder of the target's arbora")
    parser.add_argument("--etcd", type=Path, required=True, help="the folder of the target's etcd and etcdctl")
    parser.add_argument("--host-arbora", required=True, help="an arbora that runs on this machine")
    given = parser.parse_args()

    ending, packing = (".exe", "zip") if "windows" in given.target else ("", "gztar")
    programs = [given.built / f"arbora{ending}", given.etcd / f"etcd{ending}", given.etcd / f"etcdctl{ending}"]
    version = subprocess.check_output([given.host_arbora, "--version"], text=True).split()[1]
    name = f"arbora-{version}-{given.target}"
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(Path(scratch, name), given.target, programs, given.host_arbora)
        archive = Path(shutil.make_archive(str(Path("dist", name).absolute()), packing, scratch, name))
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    Path(f"{archive}.sha256").write_bytes(f"{digest}  {archive.name}\n".encode())
    print(archive)


if __name__ == "__main__":
    main()
