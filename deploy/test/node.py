"""What an ordinary cluster has and this one lacks: images in a registry, and volumes."""

import re
import shutil
from pathlib import Path

from tools import DEPLOY, create, run

BUILDAH = ["buildah", "--storage-driver=vfs"]
ETCD_IMAGE = "localhost/etcd:local"


def load_images(binary: Path) -> None:
    """Builds the real Containerfile's last stage around `binary`, on a base of this machine's libraries."""
    etcd = shutil.which("etcd")
    assert etcd
    for library in set(re.findall(r"/\S+", run("ldd", binary) + run("ldd", etcd))):
        run("install", "-D", library, f"base/root{library}")
    run("install", "-D", "--strip", binary, "build/out/bin/arbora")
    run("install", "-D", etcd, "etcd/etcd")
    Path("base/Containerfile").write_text("FROM scratch\nCOPY root /\n")
    Path("etcd/Containerfile").write_text("FROM localhost/base\nCOPY etcd /usr/local/bin/\n")

    build("localhost/base", "base")
    ours = [f"--file={DEPLOY}/Containerfile", "--build-arg=BASE=localhost/base", "--build-context=build=build"]
    for image, arguments in {ETCD_IMAGE: ["etcd"], "localhost/arbora:0.1.0": [*ours, "build"]}.items():
        build(image, *arguments)
        run(*BUILDAH, "push", image, f"docker-archive:image.tar:{image}")
        run("ctr", "--namespace=k8s.io", "images", "import", "image.tar")
        Path("image.tar").unlink()


def build(image: str, *arguments: str) -> None:
    run(*BUILDAH, "build", "--pull-never", "--isolation=chroot", f"--tag={image}", *arguments)


def offer_volume(name: str, folder: Path, mode: str) -> None:
    folder.mkdir(exist_ok=True)
    anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    spec = {"capacity": {"storage": "100Gi"}, "accessModes": [mode], "local": {"path": str(folder.resolve())}}
    create("PersistentVolume", name, spec | {"nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}}})
