"""How to start Spark on this machine, for `local_session` and for spark-submit alike."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from clinical_scd2.runtime.jars import delta_jars
from clinical_scd2.runtime.java import java_environment, spark_home

DELTA_CONF = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
# Written by `python -m clinical_scd2.runtime`. A JVM that it does not fit ignores it.
CLASS_ARCHIVE = Path(sys.prefix, "clinical-scd2.jsa")
SMALL_DATA_BYTES = 32 << 20
_PAY_OFF_ON_LARGE_DATA = (
    "spark.sql.adaptive.enabled",
    "spark.sql.codegen.wholeStage",
    "spark.sql.constraintPropagation.enabled",
    "spark.sql.subexpressionElimination.enabled",
)
_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Launch:
    conf: dict[str, str]
    env: dict[str, str]
    spark_submit: Path


def local_launch(home: Path | None = None, share: int = 1, files: tuple[Path, ...] = ()) -> Launch:
    """Settings for one of `share` JVMs. A small `home` and `files` trade peak speed for a quick start."""
    small = home is not None and _is_small([home / "warehouse", *files])
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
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
    conf = DELTA_CONF | {
        "spark.master": f"local[{cores}]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": f"{max(1024, _memory_bytes() // 2 // share >> 20)}m",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, delta_jars())),
        "spark.driver.extraJavaOptions": " ".join(java_options),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.maxPlanStringLength": "1024",
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.sql.shuffle.partitions": "1" if small else str(4 * cores),
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
        "spark.sql.sources.parallelPartitionDiscovery.threshold": "10000",
        "spark.sql.autoBroadcastJoinThreshold": "32m",
        "spark.databricks.delta.merge.materializeSource": "none",  # ours are files that never change
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.databricks.delta.optimize.minFileSize": str(16 << 20),
    }
    if small:
        conf |= dict.fromkeys(_PAY_OFF_ON_LARGE_DATA, "false")
    return Launch(conf, java_environment(), spark_home() / "bin" / "spark-submit")


def _is_small(places: list[Path]) -> bool:
    total = 0
    for place in places:
        for path in place.rglob("*.parquet") if place.is_dir() else [place]:
            total += path.stat().st_size if path.is_file() else 0
            if total > SMALL_DATA_BYTES:
                return False
    return True


def _memory_bytes() -> int:
    """The machine's memory, or the container's limit."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = _MEMORY_LIMIT.read_text().strip() if _MEMORY_LIMIT.exists() else ""
    return min(physical, int(limit)) if limit.isdigit() else physical
