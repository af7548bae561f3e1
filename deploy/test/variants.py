"""The chart's other shapes, which are shown to the API server but not run, and the values that it must refuse."""

import json
from typing import Any

import yaml
from tools import CHART, assert_refused, helm, kubectl, say

SCALED = {"enabled": True, "autoscaling": {"enabled": True}}
S3 = {"url": "s3://bucket/arbora", "endpoint": "https://s3.test", "existingSecret": "keys", "fromWorkers": True}
ETCD = {"urls": ["https://a.test:2379"], "tlsSecret": "tls", "user": "arbora", "passwordSecret": "password"}

# The values, what must then be in the manifests, and what must not.
VARIANTS: dict[str, tuple[dict[str, Any], list[str], list[str]]] = {
    "default": ({}, ["podAffinity:", "--client-cert-auth"], ["nvidia"]),
    "GPU": ({"workers": {"gpu": {"enabled": True}}}, ['"nvidia.com/gpu":1', "0.1.0-cuda", "--device=cuda"], []),
    "S3": (
        {"store": {"s3": S3}},
        ["--store=s3://bucket/arbora", "AWS_ENDPOINT"],
        ["podAffinity:", "other-arbora-store"],
    ),
    "shared volume": ({"store": {"volume": {"accessMode": "ReadWriteMany"}}}, ["ReadWriteMany"], ["podAffinity:"]),
    "external etcd": ({"etcd": {"external": ETCD}}, ["--etcd=https://a.test:2379", "--etcd-user"], ["StatefulSet"]),
    "own access": ({"access": {"existingSecrets": {"coordinator": "a", "worker": "b"}}}, [], ['"worker.toml"']),
    "load balancer": ({"service": {"type": "LoadBalancer"}}, ["type: LoadBalancer"], ['{"podSelector":{}}']),
    "autoscaling": (
        {
            "workers": {"cpu": SCALED, "gpu": SCALED},
            "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
            "keda": {"prometheusUrl": "http://prometheus.test:9090"},
        },
        ["kind: ServiceMonitor", "kind: ScaledObject", "minReplicaCount: 0"],
        [],
    ),
}
# Other projects define these, so this API server does not know them.
FOREIGN_KINDS = {"ServiceMonitor", "ScaledObject"}

REFUSALS = {
    "store.volume.accessMode=ReadWriteOncePod": "accessMode",
    "store.s3.url=s3://bucket,store.volume.existingClaim=mine": "only one",
    "store.s3.fromWorkers=true": "need store.s3.url",
    "etcd.bundled.replicas=2": "replicas",
    "etcd.external.urls={https://a.test:2379}": "tlsSecret",
    "access.existingSecrets.worker=mine": "both coordinator and worker",
    "workers.cpu.autoscaling.enabled=true": "keda.prometheusUrl",
    "workers.cpu.replica=3": "replica",
}


def check_variants() -> None:
    for name, (values, present, absent) in VARIANTS.items():
        text = helm("template", "other", CHART, "--values=-", given=json.dumps(values))
        assert [word for word in present + absent if word in text] == present, name
        known = [it for it in yaml.safe_load_all(text) if it and it["kind"] not in FOREIGN_KINDS]
        # The namespace warns of a template whose pods it would refuse.
        kubectl("create", "--dry-run=server", "--warnings-as-errors", "--filename=-", given=yaml.dump_all(known))
    for setting, reason in REFUSALS.items():
        assert_refused(reason, helm, "install", "other", CHART, "--dry-run=server", "--set", setting)
    say(f"the API server accepts {len(VARIANTS)} variants, and the chart refuses {len(REFUSALS)} that cannot work")
