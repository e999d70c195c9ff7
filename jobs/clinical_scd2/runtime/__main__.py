"""`python -m clinical_scd2.runtime`: gets Java and Delta's jars, and halves the JVM's start with a class archive."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.runtime.jars import OWN_JAVA, require_java
from clinical_scd2.runtime.launch import CLASS_ARCHIVE, local_launch


def provide_java() -> None:
    """Install Java into this environment with conda, unless a suitable one is there."""
    try:
        require_java()
    except Scd2Error:
        conda = shutil.which("micromamba") or shutil.which("conda")
        if conda is None:
            raise
        print("Installing Java 17 from conda-forge ...", file=sys.stderr)
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([conda, "create", "-q", "-y", "-p", str(OWN_JAVA), *channel, "openjdk=17"], check=True)


def archive_classes() -> None:
    """Run the demo job once, and have the JVM save the classes that it loaded."""
    print("Saving Spark's classes for a quicker start (once) ...", file=sys.stderr)
    CLASS_ARCHIVE.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=CLASS_ARCHIVE.parent) as scratch:
        home, archive = Path(scratch, "home"), Path(scratch, "classes.jsa")
        launch = local_launch(home)
        launch.conf["spark.driver.extraJavaOptions"] += f' "-XX:ArchiveClassesAtExit={archive}"'
        settings = [word for name, value in launch.conf.items() for word in ("--conf", f"{name}={value}")]
        script = Path(scratch, "exercise.py")
        script.write_text(f"from clinical_scd2.samples import exercise\nexercise({str(home)!r})\n")
        done = subprocess.run(
            [str(launch.spark_submit), *settings, str(script)],
            env=os.environ | launch.env,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise Scd2Error(f"Spark does not run here:\n{(done.stdout + done.stderr)[-2000:]}")
        if archive.exists():
            archive.replace(CLASS_ARCHIVE)


if __name__ == "__main__":
    try:
        provide_java()
        archive_classes()
    except Scd2Error as error:
        sys.exit(str(error))
