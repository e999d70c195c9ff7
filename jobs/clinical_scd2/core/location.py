"""Where a file or folder is: a path, or a URL that fsspec knows."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from upath import UPath

Location: TypeAlias = "Path | UPath"


def is_url(place: object) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", str(place)) is not None


def located(place: "str | Location", under: "Location | None" = None) -> Location:
    """`place` as it is if it is a URL or absolute, else under `under` or the working folder."""
    if is_url(place):
        from upath import UPath  # slow to import, and rarely needed

        return UPath(place)
    path = Path(str(place)).expanduser()
    return path.absolute() if under is None or path.is_absolute() else under.joinpath(*path.parts)
