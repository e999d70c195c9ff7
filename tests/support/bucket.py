"""A real S3 server on loopback, with made-up credentials, and an environment that names no other address."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

KEY, SECRET = "test-access-key", "test-secret-4f9a1c"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def s3_environment(folder, port):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "no-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "no-credentials"),
        "AWS_MAX_ATTEMPTS": "1",
        "NO_PROXY": "127.0.0.1",
    }


@contextmanager
def s3_server(folder):
    """Yields once the bucket `lake` exists, and this process and its children are pointed at it."""
    s3fs = pytest.importorskip("s3fs")
    if not shutil.which("minio"):
        pytest.skip("needs minio on PATH: conda-forge's minio-server")
    port = free_port()
    own = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = [shutil.which("minio"), "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder / "data")]
    server = subprocess.Popen(command, env=own | {"HOME": str(folder)}, stdout=subprocess.DEVNULL)
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                patch.delenv(name)
            for name, value in s3_environment(folder, port).items():
                patch.setenv(name, value)
            s3fs.S3FileSystem.clear_instance_cache()
            _make_bucket(s3fs.S3FileSystem(), server)
            yield
    finally:
        server.kill()
        server.wait()


def _make_bucket(files, server):
    deadline = time.monotonic() + 60
    while True:
        try:
            return files.mkdir("lake")
        except Exception:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.2)
