"""Real Spark servers on loopback."""

import os
import socket
import time
from contextlib import contextmanager

from clinical_scd2.runtime.launch import local_launch
from tools.laptop.services import Services

PATIENCE_SECONDS = 600  # only so that a hang ends


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, services=None):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if services:
            services.check()
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return result


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def remote(port):
    return {"SPARK_REMOTE": f"sc://127.0.0.1:{port}"}


@contextmanager
def connect_server(folder, master=None):
    """In front of a cluster's `master`, or on its own."""
    port, launch = free_port(), local_launch(folder, share=3)
    conf = launch.conf | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.sql.warehouse.dir": folder / "catalog",
    }
    if master:
        jars = conf["spark.driver.extraClassPath"]
        conf |= {"spark.master": master, "spark.executor.extraClassPath": jars, "spark.executor.memory": "2g"}
        conf |= {"spark.sql.shuffle.partitions": 8, "spark.sql.codegen.wholeStage": "true"}
    command = [str(launch.spark_submit), "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += [word for name, value in conf.items() for word in ("--conf", f"{name}={value}")]
    with Services({"connect": [*command, "spark-internal"]}, os.environ | launch.env, folder) as services:
        wait_for(lambda: is_listening(port), services)
        yield port


@contextmanager
def standalone_cluster(folder):
    """A master and two workers of one core each. Yields the master's URL."""
    port, launch = free_port(), local_launch()
    url = f"spark://127.0.0.1:{port}"

    def daemon(name, *arguments):
        start = [str(launch.spark_submit.with_name("spark-class")), f"org.apache.spark.deploy.{name}"]
        return [*start, "--host", "127.0.0.1", "--webui-port", str(free_port()), *arguments]

    commands = {"master": daemon("master.Master", "--port", str(port))} | {
        name: daemon("worker.Worker", "--cores", "1", "--memory", "2g", "--work-dir", str(folder / name), url)
        for name in ("worker-1", "worker-2")
    }
    options = {"SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1"}
    with Services(commands, os.environ | launch.env | options, folder) as services:
        wait_for(lambda: (folder / "master.log").read_text().count("Registering worker") == 2, services)
        yield url
