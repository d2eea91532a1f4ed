"""SeaweedFS on loopback, as the fixture `s3`, with the AWS variables set for it."""

import json
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.helpers.running import wait_until
from tests.helpers.scrapyd_nodes import free_ports
from tests.helpers.shared import skip_outside_ci

KEY, SECRET = "made-up-key", "made-up-secret"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if not shutil.which("weed"):
        skip_outside_ci("needs SeaweedFS's weed on PATH")
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    folder = tmp_path_factory.mktemp("s3")
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.{port}" for part in parts for port in ("port", "port.grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": ".",
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 8,
        "volume.max": 32,
        "volume.minFreeSpace": "1MiB",
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    env = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
    }
    command = [shutil.which("weed"), "server", *(f"-{k}={v}" for k, v in options.items())]
    with (
        pytest.MonkeyPatch.context() as patch,
        (folder / "weed.log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env={}, stdout=log, stderr=log) as server,
    ):

        def has_bucket():
            assert server.poll() is None, (folder / "weed.log").read_text()
            with suppress(BotoCoreError, ClientError):
                return client.create_bucket(Bucket="feeds")

        try:
            for name, value in env.items():
                patch.setenv(name, value)
            client = boto3.Session().client("s3", config=Config(retries={"max_attempts": 0}))
            wait_until(has_bucket, "SeaweedFS")
            yield client
        finally:
            server.kill()
