"""The comparison of states by their hashes agrees with plain Python."""

import random

import pytest

from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import PRESENT
from clinical_scd2.frames.row_hashes import DEPTH, HASH, SLOT, differences

# Some share a half, or differ only in their sign.
HASHES = [0, -1, 1, 2**32, 2**32 + 1, -(2**63), 2**63 - 1, 2**31, -(2**32)]


@pytest.mark.both_engines
@pytest.mark.parametrize("slots", [[0], [2], [0, 1, 2, 3]])
def test_each_change_is_found_under_any_layers_and_repeats(spark, slots):
    rng, rows, expected = random.Random(3), [], []
    for key in range(300):
        held = {-1: None}
        for slot in range(4):
            if slot % 2:  # the ledger has this state, in layers of which the deepest counts
                layers = [rng.choice([None, *HASHES]) for _ in range(rng.randrange(4))]
                rows += [(key, slot, 40 * depth, own is not None, own) for depth, own in enumerate(layers)]
                held[slot] = layers[-1] if layers else None
            else:
                copies = [rng.choice(HASHES)] * rng.randrange(3)
                rows += [(key, slot, None, True, own) for own in copies]
                held[slot] = copies[0] if copies else None
                expected += [(key, slot, "repeated")] * (len(copies) > 1)
            if held[slot] != held[slot - 1]:
                expected.append(
                    (key, slot, "added" if held[slot - 1] is None else "removed" if held[slot] is None else "changed")
                )
    pairs = [(one, other) for one in HASHES for other in HASHES if one < other]
    for key, pair in enumerate(pairs, 1000):
        rows += [(key, slot, None, True, own) for slot in (0, 2) for own in pair]
        expected += [(key, slot, change) for slot in (0, 2) for change in ("added", "conflicting")]
        expected += [(key, slot, "removed") for slot in (1, 3)]

    types = {"id": "int", SLOT: "int", DEPTH: "int", PRESENT: "boolean", HASH: "bigint"}
    needed = small_frame(spark, types, [row for row in rows if row[1] in slots or row[1] + 1 in slots])
    found = differences(needed, ["id"], slots).collect()
    assert sorted(map(tuple, found)) == sorted(row for row in expected if row[1] in slots)
