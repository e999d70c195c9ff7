"""Text in a workbook's XML: plain, in runs, or in the shared table."""

import re

from clinical_scd2.readers.errors import too_large
from clinical_scd2.readers.formats.grid import check_size
from clinical_scd2.readers.formats.xlsx.package import Package, scan

MAX_CELL_CHARACTERS = 1_000_000
MAX_CHARACTERS = 100_000_000
_NAMESPACES = (
    "http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    "http://purl.oclc.org/ooxml/spreadsheetml/main",
)
_NAMES = ("c", "v", "f", "t", "is", "si", "rPh", "row", "col", "mergeCell")
TAGS = {f"{namespace} {name}": name for namespace in _NAMESPACES for name in _NAMES}
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


def unescape(text: str) -> str:
    """Decodes escapes such as `_x000D_`. Two of them may be the halves of one character."""
    if "_x" not in text:
        return text
    decoded = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return decoded.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class TextScanner:
    """Gathers the character data of the elements that a subclass asks for, within the limits."""

    def __init__(self) -> None:
        self.text = ""
        self.gathering = False
        self.phonetic = False  # inside a reading aid, which is no part of the text
        self._characters = 0

    def gather(self, text: str) -> None:
        if self.gathering:
            self.text += text
            self._characters += len(text)
            if len(self.text) > MAX_CELL_CHARACTERS or self._characters > MAX_CHARACTERS:
                raise too_large(MAX_CELL_CHARACTERS, f"characters in a cell or {MAX_CHARACTERS:,} in all")


class _SharedStrings(TextScanner):
    def __init__(self) -> None:
        super().__init__()
        self.strings: list[str] = []

    def start(self, name: str, _attributes: dict[str, str]) -> None:
        tag = TAGS.get(name)
        self.phonetic |= tag == "rPh"
        self.gathering = tag == "t" and not self.phonetic

    def end(self, name: str) -> None:
        tag = TAGS.get(name)
        self.gathering = False
        self.phonetic &= tag != "rPh"
        if tag == "si":
            self.strings.append(unescape(self.text))
            self.text = ""
            check_size(0, len(self.strings))


def shared_strings(package: Package, part: str) -> list[str]:
    scanner = _SharedStrings()
    scan(package.chunks(part), scanner.start, scanner.end, scanner.gather)
    return scanner.strings
