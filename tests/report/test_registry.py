import pytest
from openpyxl import load_workbook

from clinical_scd2 import Dimension
from support.site import REGISTRY_CONFIG


@pytest.mark.slow
def test_the_registrys_whole_history_is_in_both_forms(spark, shared, visit, tmp_path):
    dimension = Dimension.open(REGISTRY_CONFIG, home=tmp_path, spark=spark)
    dimension.load(sorted((shared / "data" / "registry").glob("*.csv")))
    dimension.report(tmp_path / "registry.html")
    dimension.report(tmp_path / "registry.xlsx")

    page = visit((tmp_path / "registry.html").read_text(encoding="utf-8"))
    assert page.locator(".tiles strong").all_inner_texts() == ["47,284,122", "2,984", "4,063", "0 studies"]
    assert page.locator(".breakdown h2").all_inner_texts() == ["Status"]
    page.fill("#search", "NCT04324606")
    assert page.locator(".timeline .version").count() == 7

    book = load_workbook(tmp_path / "registry.xlsx", read_only=True, data_only=True)
    assert book["Versions"].max_row == 1 + 4063
    assert 47_284_122 in next(book["Studies"].values)
