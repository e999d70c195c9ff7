"""Where the files shipped with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_IN_WHEEL = (_PACKAGE / "include").is_dir()

INCLUDE = _PACKAGE / "include" if _IN_WHEEL else _PACKAGE.parents[1] / "include"
SUBMIT_SCRIPT = INCLUDE / "submit.py" if _IN_WHEEL else _PACKAGE.parent / "submit.py"
DEFAULT_CONFIG = INCLUDE / "dimensions" / "clinical_study.toml"
SAMPLES = INCLUDE / "samples"
DEFAULT_HOME = Path("scd2-data")
