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
    assert texts(page, ".breakdown .sum")[0].endswith(" 47,284,122 2,984")
    assert texts(page, "main > .notice") == []
    assert texts(page, "#studies .pager span") == ["The first 12 of 2,999 studies"]
    page.fill("#search", "NCT04324606")
    page.click("#studies .key")
    assert page.locator(".timeline .version").count() == 7
    assert texts(page, "#study-title")[0].startswith("A Study of a Candidate COVID-19 Vaccine (COV001) · ")

    # The page works its differences out itself, and must come to those of `diff`.
    page = visit((tmp_path / "registry.html").read_text(encoding="utf-8"), "#from=2020-05-01&to=2020-07-01")
    changed = dimension.diff("2020-05-01", "2020-07-01").where("kind = 'changed'").groupBy("column").count().collect()
    assert {f"{name} {count:,}" for name, count in changed} == set(texts(page, "#changed-columns a")[1:-2])

    book = load_workbook(tmp_path / "registry.xlsx", read_only=True, data_only=True)
    assert book["Versions"].max_row == 1 + 4063
    assert 47_284_122 in next(book["Studies"].values)
