import subprocess
import sys
from pathlib import Path

import pytest

from clinical_scd2.core.errors import InputError
from clinical_scd2.report.write import check_target, save


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("report.pdf", ".html or .xlsx"), ("missing/report.html", "Create it"), ("folder.html", "it is a folder")],
)
def test_a_path_that_cannot_take_a_report_is_refused(tmp_path, name, remedy):
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(InputError, match=remedy):
        check_target(tmp_path / name)


def test_a_failed_write_leaves_the_earlier_report_and_nothing_else(tmp_path, monkeypatch):
    def disk_fills(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    target = tmp_path / "report.html"
    save(b"earlier", target)
    monkeypatch.setattr(Path, "write_bytes", disk_fills)
    with pytest.raises(InputError, match="No space left"):
        save(b"later", target)

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.html": "earlier"}


def test_a_path_is_checked_without_importing_spark():
    code = "import sys, clinical_scd2.report.write; print('pyspark' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
