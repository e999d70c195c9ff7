"""A run replays only the studies that it touches, and must still say what a replay of all of them says."""

import random
from contextlib import suppress

import pytest

from clinical_scd2 import InputError
from support.site import april


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "master_books"), [(1, True), (2, True), (3, False)])
def test_each_run_agrees_with_a_whole_replay(site, seed, master_books):
    site.configure(master=None, log="p.log", gold="p.gold", master_books_additions=master_books)
    chance, names = random.Random(seed), []

    def export(day=None):
        present = ["S-1", "S-2", "S-3", *(["S-4"] if day or chance.random() < 0.5 else [])]
        rows = [(study, chance.choice([1000, 1000, 1040, 1100]), chance.choice("AAB")) for study in present]
        names.append(str(day := day or april(chance.randint(2, 20))))
        return site.dim.load(site.export(day, rows))

    def workbook():
        names.append(name := f"a_{april(chance.randint(2, 20))}.csv")
        rows = [(study, chance.choice([40, 60, 100]), chance.choice(["", "C"])) for study in ("S-1", "S-4")]
        header = ("id", chance.choice(["budget", "budget", "budget (set)"]), "status")
        return site.dim.run(workbooks=site.file(name, header, *rows))

    steps = [export, workbook] * 4 + [lambda: site.dim.answer(chance.choice(["yes", "no"]), reason="random")] * 3
    steps += [lambda: site.dim.retract(chance.choice(names), reason="random")] * 2
    steps += [lambda: site.dim.close(april(8), reason="random"), lambda: site.dim.reopen(april(4), reason="random")]
    export(april(5))
    for step in chance.sample(steps, len(steps)):
        with suppress(InputError):
            asked = {question.id for question in step().open_questions}
            assert asked == {row.log_id for row in site.dim.questions().collect()}
            site.dim.verify()
    assert len(site.dim.replay().manifest.commits) > 7
