"""A loss within `max_removed_share` is refused if it is the master's end, or far beyond the master's own record."""

import random

import pytest

from support.masters import Exports, Feed, Overwritten, refusal
from support.site import ago

STUDIES = [(f"S-{number}", 100, "A") for number in range(1, 301)]
SHUFFLED = random.Random(1).sample(STUDIES, len(STUDIES))
SCATTERED = [row for at, row in enumerate(STUDIES) if at % 15]  # 20 have left


@pytest.fixture
def site(site):
    site.configure(baseline_date=ago(50))
    return site


def active(site):
    return site.dim.history().where("is_active_flag = 1").count()


def test_an_export_that_lacks_the_last_rows_of_the_one_before_is_refused_until_it_is_allowed(site):
    master = Exports(site)
    master.put(ago(3), SHUFFLED)
    master.put(ago(2), [("S-900", 1, "A"), *SHUFFLED[:-20]])
    said = refusal(site.dim.run)
    assert (
        f'20 of the 300 studies of the state before it, and among them the last ones, up to "{SHUFFLED[-1][0]}"' in said
    )
    assert active(site) == 300
    site.dim.run(allow_removals=True)
    assert active(site) == 281


@pytest.mark.both_engines
def test_a_table_that_lacks_its_highest_keys_is_refused(site):
    master = Overwritten(site)
    master.put(ago(4), SHUFFLED)
    site.dim.run(ago(4))
    for back, (rows, last) in enumerate([(STUDIES[:-20], "S-300"), (sorted(STUDIES)[:-20], "S-99")]):
        master.put(ago(3 - back), rows)
        assert f'the last ones, up to "{last}"' in refusal(site.dim.run)
    assert active(site) == 300


def put_a_record(master, left_each_time):
    for back in range(4):
        extra = [(f"A-{number}", 1, "A") for number in range(left_each_time * (3 - back))]
        master.put(ago(9 - back), [("A", back, "A"), *extra, *STUDIES])


def test_a_loss_far_beyond_the_record_is_refused_unless_the_share_is_raised(site):
    put_a_record(master := Exports(site), 2)
    master.put(ago(2), [("A", 3, "A"), *SCATTERED])
    assert "20 of the 301 studies of the state before it, and the most that ever left at once is 2" in refusal(
        site.dim.run
    )
    assert active(site) == 301
    site.configure(max_removed_share=0.2)
    site.dim.run()
    assert active(site) == 281


@pytest.mark.parametrize(
    ("kind", "record", "rows"), [(Exports, 8, SCATTERED), (Exports, 0, STUDIES[:-10]), (Feed, 0, STUDIES[:-20])]
)
def test_a_usual_loss_a_small_one_and_the_deletions_of_a_feed_pass(site, kind, record, rows):
    put_a_record(master := kind(site), record)
    master.put(ago(2), [("A", 3, "A"), *rows])
    site.dim.run()
    assert active(site) == len(rows) + 1
