"""The zip archive of a workbook: what it really is, how large, and its XML parts."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from typing import NamedTuple
from xml.etree.ElementTree import Element
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from defusedxml import DTDForbidden
from defusedxml.ElementTree import fromstring

from clinical_scd2.readers.errors import FileError, too_large

MAX_UNZIPPED_MB = 500
MAX_TREE_MB = 20
ZIP_START = b"PK\x03\x04"
_OLE_START = b"\xd0\xcf\x11\xe0"
_OTHER_ARCHIVES = {
    "content.xml": "an OpenDocument (.ods) file",
    "xl/workbook.bin": "a binary (.xlsb) workbook",
    "index/document.iwa": "a Numbers file",
}


class Link(NamedTuple):
    kind: str
    part: str


class Package:
    """An open workbook archive. Part names match in any case, as they do in Excel."""

    def __init__(self, data: bytes) -> None:
        try:
            self._archive = ZipFile(BytesIO(data))
        except BadZipFile:
            raise FileError(_why_no_archive(data)) from None
        entries = self._archive.infolist()
        self._parts = {entry.filename.replace("\\", "/").lstrip("/").lower(): entry for entry in entries}
        if data.startswith(_OLE_START):  # an .xls file may hold a zipped theme
            raise FileError(_why_no_archive(data))
        # zipfile never yields more than an entry's declared size.
        if sum(entry.file_size for entry in entries) > MAX_UNZIPPED_MB * 2**20:
            raise too_large(MAX_UNZIPPED_MB, "MB unzipped")
        if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
            raise FileError("xlsx_odd_compression")
        for part, kind in _OTHER_ARCHIVES.items():
            if part in self._parts:
                raise FileError("xlsx_other_format", kind=kind)

    def __contains__(self, part: str) -> bool:
        return part in self._parts

    def chunks(self, part: str) -> Iterator[bytes]:
        with self._archive.open(self._parts[part]) as stream:
            while chunk := stream.read(2**20):
                yield chunk

    def tree(self, part: str) -> Element:
        """A small part, whole."""
        if self._parts[part].file_size > MAX_TREE_MB * 2**20:
            raise too_large(MAX_TREE_MB, "MB of styles and names")
        return fromstring(b"".join(self.chunks(part)), forbid_dtd=True)

    def links(self, part: str) -> dict[str, Link]:
        """The parts that `part` refers to, by id. The archive's own are those of the part ""."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {}
        for link in self.tree(listing) if listing in self else ():
            target = posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"].replace("\\", "/")))
            links[link.attrib["Id"]] = Link(posixpath.basename(link.attrib["Type"]), target.lstrip("/").lower())
        return links


def scan(
    chunks: Iterable[bytes],
    start: Callable[[str, dict[str, str]], None],
    end: Callable[[str], None],
    text: Callable[[str], None],
) -> None:
    """Streams a large part through the handlers. A tag reaches them as `namespace name`."""
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _forbid_dtd
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text
    fed = 0
    for chunk in chunks:
        parser.Parse(chunk)
        fed += len(chunk)
        if fed - parser.CurrentByteIndex > MAX_TREE_MB * 2**20:
            raise too_large(MAX_TREE_MB, "MB in one XML tag")
    parser.Parse(b"", True)


def _forbid_dtd(name: str, system_id: str | None, public_id: str | None, _has_subset: bool) -> None:
    raise DTDForbidden(name, system_id, public_id)


def _why_no_archive(data: bytes) -> str:
    if data.startswith(_OLE_START):
        if "EncryptedPackage".encode("utf-16-le") in data:
            return "xlsx_password"
        return "xlsx_old_format"
    if data.startswith((ZIP_START, b"\0\0\0\0")) or ZIP_START.startswith(data):
        return "xlsx_truncated"
    return "xlsx_not_excel"
