"""Opens a workbook's zip archive: checks its kind and its size, and gives its parts as openpyxl expects them."""

import re
from collections.abc import Collection, Iterator
from io import BytesIO
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, XMLPullParser, fromstring
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from defusedxml.ElementTree import iterparse
from openpyxl.xml.constants import REL_NS, SHEET_MAIN_NS
from openpyxl.xml.functions import localname

from clinical_scd2.readers.errors import FileError, too_large
from clinical_scd2.readers.files import ZIP_START
from clinical_scd2.readers.formats.grid import check_size

MAX_UNZIPPED_MB = 500
MAX_TREE_MB = 20
_FEED = 2**12  # so few elements at a time that they are freed before the garbage collector visits them
_OLE_START = b"\xd0\xcf\x11\xe0"
_OTHER_ARCHIVES = {
    "content.xml": "an OpenDocument (.ods) file",
    "xl/workbook.bin": "a binary (.xlsb) workbook",
    "index/document.iwa": "a Numbers file",
}
_STRICT_NAMESPACES = {"spreadsheetml/main": SHEET_MAIN_NS, "officeDocument/relationships": REL_NS}
# A row that is only formatted, of which there may be a million. The next row's own number makes it needless.
_EMPTY_ROW = re.compile(rb'<row r="[^<>]*+>(?:(?<=/>)|(?:<c [^<>]*+(?<=/)>)*+</row>)(?=<row r=")')


class Archive:
    """A workbook's parts. Their names match in any case and with or without %20, as they do in Excel."""

    def __init__(self, data: bytes) -> None:
        if data.startswith(_OLE_START):
            raise FileError("xlsx_password" if "EncryptedPackage".encode("utf-16-le") in data else "xlsx_old_format")
        try:
            self._zip = ZipFile(BytesIO(data))
        except BadZipFile:
            is_cut = data.startswith((ZIP_START, b"\0\0\0\0")) or ZIP_START.startswith(data)
            raise FileError("xlsx_truncated" if is_cut else "xlsx_not_excel") from None
        entries = self._zip.infolist()
        self._parts = {_part_name(entry.filename): entry for entry in entries}
        # zipfile never yields more than an entry's declared size.
        if sum(entry.file_size for entry in entries) > MAX_UNZIPPED_MB * 2**20:
            raise too_large(MAX_UNZIPPED_MB, "MB unzipped")
        if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
            raise FileError("xlsx_odd_compression")
        if kinds := [kind for part, kind in _OTHER_ARCHIVES.items() if part in self._parts]:
            raise FileError("xlsx_other_format", kind=kinds[0])

    def __contains__(self, part: str) -> bool:
        return _part_name(part) in self._parts

    def read(self, part: str) -> bytes:
        if self._parts[_part_name(part)].file_size > MAX_TREE_MB * 2**20:
            raise too_large(MAX_TREE_MB, "MB of styles and names")
        return b"".join(self._chunks(part))

    def tree(self, part: str, needed: str) -> Any:
        """Parse a small part with only the `needed` names, since openpyxl fails on any element that it dislikes."""
        root, names = fromstring(self.read(part)), needed.split()
        for element in root.iter():
            element[:] = [child for child in element if localname(child) in names]
            element.attrib = {name: value for name, value in element.items() if name.split("}")[-1] in names}
        return root

    def elements(self, part: str, names: Collection[str]) -> Iterator[tuple[str, Element]]:
        """Stream the elements of a large part that have one of the `names`."""
        parser: Any = XMLPullParser()
        tags, buffered = {f"{{{SHEET_MAIN_NS}}}{name}": name for name in names}, 0
        texts = (_EMPTY_ROW.sub(b"", chunk) for chunk in self._chunks(part))
        for chunk in (text[at : at + _FEED] for text in texts for at in range(0, len(text), _FEED)):
            parser.feed(chunk)
            if (buffered := buffered + len(chunk)) > MAX_TREE_MB * 2**20:
                raise too_large(MAX_TREE_MB, "MB in one row")
            for _, element in parser.read_events():
                if element.tag in tags:
                    yield tags[element.tag], element
                    element.clear()
                    buffered = 0
        parser.close()

    def check_size(self, sheets: Collection[str]) -> None:
        """Count filled rows and cells in the raw bytes, so that too large a file is refused before it is parsed."""
        rows = cells = 0
        for part in sheets:
            unfinished = b""
            for chunk in self._chunks(part):
                *finished, unfinished = (unfinished[-(2**20) :] + chunk).split(b"row>")
                values = [(row.count(b"v>") + row.count(b"is>")) // 2 for row in finished]
                rows, cells = rows + len(values) - values.count(0), cells + sum(values)
                check_size(rows, cells)

    def _chunks(self, part: str) -> Iterator[bytes]:
        with self._zip.open(self._parts[_part_name(part)]) as stream:
            next(iterparse(stream, ["start"], forbid_dtd=True))  # entities can only be declared before the root
            stream.seek(0)
            chunk = stream.read(2**18)
            for strict, usual in _STRICT_NAMESPACES.items():
                chunk = chunk.replace(f"http://purl.oclc.org/ooxml/{strict}".encode(), usual.encode())
            while chunk:
                yield chunk
                chunk = stream.read(2**18)


def _part_name(name: str) -> str:
    return unquote(name).replace("\\", "/").lstrip("/").lower()
