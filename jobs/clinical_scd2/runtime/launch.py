"""How to start Spark on this machine, for `local_session` and for spark-submit alike."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.location import Location, entries
from clinical_scd2.runtime.jars import delta_jars, java_environment, s3_jars, spark_home, spark_version

DELTA_CONF = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
# Written by `python -m clinical_scd2.runtime`. A JVM that it does not fit ignores it.
CLASS_ARCHIVE = Path(sys.prefix, "clinical-scd2.jsa")
SMALL_DATA_BYTES = 256 << 20  # Below this, compiling takes a fresh JVM longer than it saves.
_BYTES_A_PARTITION = 32 << 20
_PAY_OFF_ON_LARGE_DATA = (
    "spark.sql.adaptive.enabled",
    "spark.sql.codegen.wholeStage",
    "spark.sql.constraintPropagation.enabled",
    "spark.sql.subexpressionElimination.enabled",
)
_PAGES_PER_TASK = 8192  # Spark's limit
_MEMORY_LIMITS = [Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes")]  # v2, v1


@dataclass(frozen=True)
class Launch:
    """The settings, the environment variables and the script with which to start Spark."""

    conf: dict[str, str]
    env: dict[str, str]
    spark_submit: Path


def local_launch(
    home: Location | None = None, share: int = 1, places: Sequence[Location] = (), urls: Sequence[object] = ()
) -> Launch:
    """Return the settings for a local Spark, which shares the machine's memory as one of `share` JVMs.

    If `places`, by default the warehouse of `home`, hold little data, the settings trade peak speed for a quick start.
    If the home or one of `urls` is on S3, they include its connector.
    """
    if sys.platform == "win32":
        raise Scd2Error("This runs on Linux and macOS. On Windows, use WSL.")
    size = None if home is None else _size_if_small(places or [home / "warehouse"])
    small = size is not None
    uses_s3 = any(str(url).startswith(("s3://", "s3a://")) for url in (home, *urls))
    jars = delta_jars() + (s3_jars() if uses_s3 else [])
    cores = usable_cores()
    partitions = 4 * cores if size is None else min(cores, size // _BYTES_A_PARTITION + 1)
    java_options = [
        "-Duser.timezone=UTC",
        f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}",
        "-XX:+UseParallelGC",
        "-Xlog:disable",
    ]
    if CLASS_ARCHIVE.exists():
        java_options.append(f'"-XX:SharedArchiveFile={CLASS_ARCHIVE}"')
    if small:
        java_options += ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m", "-Xms512m"]
    memory_mb = memory_bytes() >> 20
    conf = DELTA_CONF | {
        "spark.master": f"local[{cores}]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": f"{max(1024, memory_mb // 2 // share)}m",
        # A broadcast takes a whole page, by default up to 64 MB, and may outlive its run.
        "spark.buffer.pageSize": f"{memory_mb // _PAGES_PER_TASK + 1}m",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars)),
        "spark.driver.extraJavaOptions": " ".join(java_options),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.variable.substitute": "false",  # `${x}` in a name or a path is text
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.maxPlanStringLength": "1024",
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.sql.shuffle.partitions": str(partitions),
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
        "spark.sql.sources.parallelPartitionDiscovery.threshold": "10000",
        "spark.sql.autoBroadcastJoinThreshold": "32m",
        "spark.databricks.delta.merge.materializeSource": "none",  # our sources are files that never change
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.databricks.delta.optimize.minFileSize": str(16 << 20),
    }
    if small:
        conf |= dict.fromkeys(_PAY_OFF_ON_LARGE_DATA, "false")
    if home is not None:  # or Spark would leave an empty spark-warehouse in the working folder
        conf["spark.sql.warehouse.dir"] = tempfile.gettempdir()
    if uses_s3:
        conf |= _s3_conf()
    return Launch(conf, java_environment(), spark_home() / "bin" / "spark-submit")


def _s3_conf() -> dict[str, str]:
    """Return the settings that point Hadoop at the same S3 as Python. Credentials stay in the environment."""
    is_old = spark_version() == "3.5"
    chain = "com.amazonaws.auth.DefaultAWS" if is_old else "software.amazon.awssdk.auth.credentials.Default"
    settings = {
        "s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "s3a.aws.credentials.provider": f"{chain}CredentialsProvider{'Chain' if is_old else ''}",
    }
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        settings |= {"s3a.endpoint": endpoint, "s3a.path.style.access": "true"}
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        settings["s3a.endpoint.region"] = region
    return {f"spark.hadoop.fs.{name}": value for name, value in settings.items()}


def _size_if_small(places: Sequence[Location]) -> int | None:
    """Return the bytes in some files and folders, or None as soon as they prove to be many."""
    total = sum(place.stat().st_size for place in places if isinstance(place, Path) and place.is_file())
    folders = list(places)
    while folders and total <= SMALL_DATA_BYTES:
        folder = folders.pop()
        if (size := _live_size(folder)) is not None:
            total += size
            continue
        inside = [each for each in entries(folder) if not each.name.startswith(("_", "."))]
        total += sum(each.size for each in inside if not each.is_folder)
        folders += [folder / each.name for each in inside if each.is_folder]
    return total if total <= SMALL_DATA_BYTES else None


def _live_size(folder: Location) -> int | None:
    """Return a Delta table's size without the files of its earlier versions, if a checksum file tells it."""
    names = [each.name for each in entries(folder / "_delta_log") if each.name.endswith(".crc") and each.name[0] != "."]
    with suppress(OSError, ValueError, IndexError, KeyError):
        return json.loads((folder / "_delta_log" / names[-1]).read_bytes())["tableSizeBytes"]
    return None


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_bytes() -> int:
    """Return the machine's memory, or the container's limit."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = [file.read_text().strip() for file in _MEMORY_LIMITS if file.exists()]
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])
