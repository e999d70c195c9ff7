import pytest
from openpyxl import load_workbook

from clinical_scd2 import Dimension
from report.reading import texts
from support.site import REGISTRY_CONFIG


@pytest.mark.slow
def test_the_registrys_whole_history_is_in_both_forms(spark, shared, visit, tmp_path):
    dimension = Dimension.open(REGISTRY_CONFIG, home=tmp_path, spark=spark)
    dimension.load(sorted((shared / "data" / "registry").glob("*.csv")))
    dimension.report(tmp_path / "registry.html")
    dimension.report(tmp_path / "registry.xlsx")

    page = visit((tmp_path / "registry.html").read_text(encoding="utf-8"))
    assert texts(page, ".step b") == ["27,884,813", "+32,799,017", "-514,099", "0", "-12,885,609", "47,284,122"]
    assert texts(page, ".breakdown .sum") == ["All 2,984 47,284,122"]
    assert texts(page, "#studies .pager span") == ["The first 12 of 2,999 studies"]
    page.fill("#search", "NCT04324606")
    page.click("#studies .key")
    assert page.locator(".timeline .version").count() == 7

    book = load_workbook(tmp_path / "registry.xlsx", read_only=True, data_only=True)
    assert book["Versions"].max_row == 1 + 4063
    assert 47_284_122 in next(book["Studies"].values)
