"""A real S3 server on loopback, for benchmarks and tests: SeaweedFS's `weed`, from conda-forge."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

ACCESS_KEY, SECRET_KEY = "MADEUPACCESSKEY", "made-up-secret-key"
_START_SECONDS = 120
_SERVICES = ("master", "volume", "filer", "s3")
_OPTIONS = (
    *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3", "-s3.iam=false", "-s3.port.iceberg=0"),
    *("-master.raftHashicorp", "-master.electionTimeout=400ms", "-master.heartbeatInterval=100ms"),
    *("-master.volumeSizeLimitMB=2000", "-volume.max=100", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0"),
)


def program() -> str | None:
    return shutil.which(os.environ.get("SEAWEEDFS", "weed"))


def settings(endpoint: str) -> dict[str, str]:
    """An environment in which boto3 looks nowhere else for a server or for credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def connect(endpoint: str) -> "S3Client":
    """Also puts those settings in place of any others, for this process and its children."""
    import boto3

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(settings(endpoint))
    return boto3.client("s3", endpoint_url=endpoint)


def start(folder: Path) -> tuple[str, int]:
    """Returns the endpoint, and the process's number for `stop`."""
    folder.mkdir(parents=True)
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    (folder / "s3.json").write_text(
        json.dumps({"identities": [{"name": "a", "credentials": keys, "actions": ["Admin"]}]})
    )
    with ExitStack() as stack:
        ports = {
            f"{service}.port{kind}": stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for service in _SERVICES
            for kind in ("", ".grpc")
        }
    command = [str(program()), "-logtostderr", "server", "-dir=.", "-s3.config=s3.json", *_OPTIONS]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    # One volume for each bucket, not seven. Even so, SeaweedFS 4.18 holds writes back in its first 15 s.
    environment = {"HOME": str(folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
            return f"http://127.0.0.1:{ports['s3.port']}", server.pid
        time.sleep(0.1)
    server.kill()
    raise RuntimeError(f"SeaweedFS did not start. See {folder / 'log'}.")


def stop(process: int) -> None:
    server = psutil.Process(process)
    sockets = [Path(str(each.laddr)) for each in server.net_connections("unix") if str(each.laddr).startswith("/")]
    server.kill()
    for path in sockets:  # it puts some in /tmp, whatever it is told
        if path.name.startswith("seaweedfs-"):
            path.unlink(missing_ok=True)
