"""What a reader sees on a page, or on its printout."""

from io import BytesIO

from pypdf import PdfReader


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(f"{selector} >> visible=true").all_inner_texts()]


def listed(page):
    return texts(page, "#studies .key")


def printed(page):
    """The text of each sheet of A4."""
    return [" ".join(sheet.extract_text().split()) for sheet in PdfReader(BytesIO(page.pdf(format="A4"))).pages]
