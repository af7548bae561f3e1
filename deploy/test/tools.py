"""Running kubectl, helm and the other programs of the test."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

DEPLOY = Path(__file__).resolve().parent.parent
CHART = DEPLOY / "chart"
NAMESPACE = "research"
# Only ends a test that would hang.
PATIENCE_SECONDS = 180
BEGAN = time.monotonic()


class CommandFailed(Exception):
    """Holds what the command wrote to stderr."""


def say(news: str) -> None:
    print(f"{time.monotonic() - BEGAN:4.0f} s  {news}", flush=True)


def run(*command: object, given: str | None = None) -> str:
    words = [str(word) for word in command]
    ended = subprocess.run(words, input=given, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if ended.returncode != 0:
        raise CommandFailed(f"{words[0]}: {ended.stderr}")
    return ended.stdout


def assert_refused(reason: str, attempt: Callable[..., object], *arguments: object) -> None:
    try:
        attempt(*arguments)
    except CommandFailed as refusal:
        assert reason in str(refusal), refusal
    else:
        raise AssertionError(f"{arguments} was not refused")


def wait_until(what: str, is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)


def kubectl(*arguments: object, given: str | None = None) -> str:
    return run("kubectl", "--namespace", NAMESPACE, *arguments, given=given)


def helm(*arguments: object, given: str | None = None) -> str:
    return run("helm", "--namespace", NAMESPACE, *arguments, given=given)


def get(*arguments: str) -> Any:
    return json.loads(kubectl("get", *arguments, "--output=json"))


def create(kind: str, name: str, spec: dict[str, Any]) -> None:
    resource = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    kubectl("create", "--filename=-", given=json.dumps(resource))


def pods(component: str) -> dict[str, str]:
    """The names of those that have an address, by that address."""
    found = get("pods", f"--selector=app.kubernetes.io/component={component}")["items"]
    return {pod["status"]["podIP"]: pod["metadata"]["name"] for pod in found if "podIP" in pod["status"]}
