"""Installs the chart, disturbs jobs in every way that an operator might, and compares them with local runs."""

import base64
import json
import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from jobs import NODE_PORT, REMOTE, Job, arbora, are_workers_told_to_stop, status, thaw_workers
from node import ETCD_IMAGE, load_images, offer_volume
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from tools import (
    CHART,
    NAMESPACE,
    CommandFailed,
    assert_refused,
    create,
    get,
    helm,
    kubectl,
    pods,
    run,
    say,
    wait_until,
)
from variants import check_variants

WORKERS = "deployment/arbora-worker-cpu"
VALUES = {
    "etcd": {"bundled": {"image": ETCD_IMAGE}},
    "workers": {"cpu": {"replicas": 1, "slots": 1, "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}}}},
    "service": {"type": "NodePort", "nodePort": NODE_PORT},
    "imagery": {"demo": "imagery"},
}
TRAIN = ["train", "demo/tiles/train", "--markers=demo/markers", "--shard-rows=64"]
MAP = ["map", "demo/detector.safetensors", "--block=64"]


def install() -> list[str]:
    """Returns the commands in the install notes."""
    kubectl("create", "namespace", NAMESPACE)
    levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
    kubectl("label", "namespace", NAMESPACE, *levels)
    for number in range(4):
        offer_volume(f"volume-{number}", Path(f"volume-{number}"), "ReadWriteOnce")
    offer_volume("imagery", Path("demo"), "ReadOnlyMany")
    claim = {"accessModes": ["ReadOnlyMany"], "resources": {"requests": {"storage": "1Gi"}}}
    create("PersistentVolumeClaim", "imagery", claim)
    notes = helm("install", "arbora", CHART, "--values=-", given=json.dumps(VALUES))
    return [line.removeprefix("  $ ") for line in notes.splitlines() if line.startswith("  $ ")]


def settle() -> None:
    for workload in ("statefulset/arbora-etcd", "deployment/arbora-coordinator", WORKERS):
        kubectl("rollout", "status", workload)


def upgrade(*settings: str) -> None:
    helm("upgrade", "arbora", CHART, "--reuse-values", *(f"--set={setting}" for setting in settings))


def chart_secrets() -> list[dict[str, str]]:
    return [secret["data"] for secret in get("secrets", "--selector=app.kubernetes.io/name=arbora")["items"]]


def cross_validate_by_the_notes(notes: list[str], local: Any) -> None:
    *connect, first_job = notes
    for command in connect:
        subprocess.run(["bash", "-c", command], check=True, stdout=subprocess.DEVNULL)
    assert Path("client.toml").stat().st_mode & 0o777 == 0o600
    settle()
    (first_worker,) = pods("worker").values()
    say("cv, by the install notes")
    job = Job(2, *first_job.split())
    upgrade("workers.cpu.replicas=3")
    kubectl("delete", "pod", first_worker, "--now", "--wait=false")
    job.assert_running("scaling from 1 worker to 3, and deleting the first one's pod")
    wait_until("that pod is gone", lambda: first_worker not in pods("worker").values())
    assert job.result()["results"] == local["results"]
    settle()
    assert len(status()["workers"]) == 3


def train_without_the_leader() -> None:
    say("a sharded FLIM train, through the service")
    old = status()["leader"]
    leader = pods("coordinator")[old.split(":")[0]]
    job = Job(50, "arbora", *TRAIN, "--out=remote.safetensors", *REMOTE)
    kubectl("delete", "pod", leader)
    assert status()["leader"] != old
    job.assert_running("deleting the leader's pod")
    job.result()
    assert Path("remote.safetensors").read_bytes() == Path("local.safetensors").read_bytes()
    settle()


def map_through_an_upgrade() -> str:
    """Returns the job's id."""
    say("map of a mounted raster, through the service")
    secrets, coordinators = chart_secrets(), set(pods("coordinator").values())
    job = Job(10, "arbora", *MAP, "file:///imagery/demo/plantation.tif", "--out=remote.csv", *REMOTE)
    upgrade("workers.cpu.replicas=0")
    wait_until("the workers are told to stop", are_workers_told_to_stop)
    thaw_workers()
    wait_until("they have drained", lambda: not status()["workers"])
    assert scrape("coordinator")["arbora_tasks_queued"] > 0
    job.assert_running("scaling to 0")

    upgrade("logLevel=debug")
    wait_until("the coordinators are replaced", lambda: coordinators.isdisjoint(pods("coordinator").values()))
    job.assert_running("an upgrade that replaced both coordinators")
    assert chart_secrets() == secrets
    assert_refused("cannot be changed", upgrade, "etcd.bundled.replicas=5")

    upgrade("workers.cpu.replicas=1")
    result = job.result()
    assert result["trees"] > 0 and Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()
    assert arbora("jobs", "show", result["job"], *REMOTE)["recalled"] > 0
    beyond = "file:///imagery/demo/../../etc/hosts"
    assert_refused("outside what the worker may read", arbora, *MAP, beyond, "--out=none.csv", *REMOTE)
    return str(result["job"])


def scrape(component: str) -> dict[str, float]:
    """Each metric's sum over the component's pods and over its labels."""
    sums: dict[str, float] = {}
    for address in pods(component):
        with urlopen(f"http://{address}:9090/metrics", timeout=30) as reply:
            for family in text_string_to_metric_families(reply.read().decode()):
                for sample in family.samples:
                    sums[sample.name] = sums.get(sample.name, 0) + sample.value
    return sums


def check_monitoring(job: str) -> None:
    metrics = scrape("coordinator") | scrape("worker")
    assert metrics["arbora_leader"] == metrics["arbora_slots"] == metrics["arbora_worker_slots"] == 1, metrics
    assert metrics["arbora_leader_changes_total"] >= 2 and metrics["arbora_task_seconds_count"] >= 2, metrics

    def tasks_logged_by(component: str) -> set[int]:
        log = kubectl("logs", f"--selector=app.kubernetes.io/component={component}", "--tail=-1")
        return {line["task"] for line in map(json.loads, log.splitlines()) if line.get("job") == job and "task" in line}

    assert tasks_logged_by("coordinator") == tasks_logged_by("worker") != set()
    say("the metrics parse, and the logs name the same tasks at both ends")


def check_that_etcd_demands_a_certificate() -> None:
    for name, content in get("secret", "arbora-etcd-client")["data"].items():
        Path(name).write_bytes(base64.b64decode(content))

    def is_answered(has_certificate: bool) -> bool:
        tls = ssl.create_default_context(cafile="ca.crt")
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if has_certificate:
            tls.load_cert_chain("tls.crt", "tls.key")
        try:
            urlopen(
                f"https://arbora-etcd-0.arbora-etcd.{NAMESPACE}.svc.cluster.local:2379/version", context=tls
            ).close()
        except OSError:
            return False
        return True

    assert is_answered(True) and not is_answered(False)
    say("etcd answers only to a certificate")


def renew_certificates(fetch_access: str, job: str) -> None:
    """As docs/operations.md says to."""
    ours = "--selector=app.kubernetes.io/instance=arbora"
    kubectl("delete", "secrets", ours)
    upgrade()
    kubectl("delete", "pods", ours)
    settle()
    assert_refused("not the cluster", status)
    run("bash", "-c", fetch_access)
    assert arbora("jobs", "show", job, *REMOTE)["state"] == "finished"
    say("new certificates shut out the old access file, and keep the jobs")


def main(binary: Path) -> None:
    # This folder ends with the cluster.
    os.chdir("/var/tmp")
    os.environ.pop("ARBORA_ACCESS", None)
    os.environ.update(PATH=f"{binary.parent}:{os.environ['PATH']}", ARBORA_HOME="/var/tmp/home")
    load_images(binary)
    say("built the images")
    notes = install()
    say("installed the chart under the restricted level")

    arbora("demo", "demo")
    shutil.copy("demo/leaves.csv", "series.csv")
    local_cv = arbora("cv", "series.csv")
    arbora(*TRAIN, "--out=local.safetensors")
    arbora(*MAP, "demo/plantation.tif", "--out=local.csv")
    say("ran the jobs locally")

    cross_validate_by_the_notes(notes, local_cv)
    train_without_the_leader()
    job = map_through_an_upgrade()
    say("every result equals the local run's")
    check_monitoring(job)
    check_that_etcd_demands_a_certificate()
    renew_certificates(next(command for command in notes if "secret" in command), job)
    check_variants()


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve())
    except (AssertionError, CommandFailed, OSError, subprocess.SubprocessError):
        logs = ["logs", "--selector=app.kubernetes.io/name=arbora", "--prefix", "--tail=15", "--ignore-errors"]
        for report in (["events"], ["get", "pods"], logs):
            subprocess.run(["kubectl", "--namespace", NAMESPACE, *report])
        raise
