import re
import tomllib
from pathlib import Path

import pytest

import clinical_scd2
from clinical_scd2.core.findings import about, refused
from clinical_scd2.wording.findings import refusal_texts, templates

PACKAGE = Path(clinical_scd2.__file__).parent
SOURCE = "\n".join(file.read_text() for top in (PACKAGE, PACKAGE.parents[1] / "plugins") for file in top.rglob("*.py"))


def test_each_code_has_one_sentence_and_each_sentence_a_use():
    files = (PACKAGE / "wording" / "sentences").glob("*.toml")
    assert sum(len(tomllib.loads(file.read_text())) for file in files) == len(templates())
    assert set(re.findall(r'\b(?:refused|warned|noted)\(\s*"([\w-]+)"', SOURCE)) - templates().keys() == set()
    assert [code for code in templates() if f'"{code}"' not in SOURCE] == []


@pytest.mark.parametrize("key", ["{today}", "{0.__class__}", "%s"])
def test_users_text_is_no_template(key):
    (text,) = refusal_texts(about("a\x1b.csv", [refused("key_twice", "A3", study=[key])]))
    assert text.splitlines() == [
        "a\\x1b.csv was not applied; nothing changed.",
        f'  A3  different rows have the key "{key}". Keep one of them.',
    ]
