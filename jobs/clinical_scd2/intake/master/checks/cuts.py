"""Finds a loss of studies within `max_removed_share` that has the marks of a master which was cut or filtered."""

from collections.abc import Iterator

from pyspark.sql import functions as F

from clinical_scd2.config.dimension import DEFAULT_REMOVED_SHARE
from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import cols
from clinical_scd2.frames.studies import key_texts
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.checks.losses import FEW_STUDIES
from clinical_scd2.intake.master.checks.round import CheckRound
from clinical_scd2.intake.master.differences import content_rows
from clinical_scd2.intake.master.new_state import Refused
from clinical_scd2.ledger.records import Difference, MasterState
from clinical_scd2.ledger.rows import master_values

_CHANGES_FOR_A_RECORD = 3
_TIMES_THE_RECORD = 3
_LEAST_SHARE = 0.01  # a loss that is only unusual must be more than this share of the studies
_HIGHEST_KEYS = 3


def unusual_losses(checking: CheckRound) -> Refused:
    """Refuse the first state that lacks the end of the one before it, or far more studies than ever left at once."""
    config = checking.intake.config
    if config.max_removed_share > DEFAULT_REMOVED_SHARE:
        return {}
    # A feed names each study that leaves, so a cut loses none.
    new = {each.state.id: each for each in checking.guarded if each.state.origin == "export" or not config.feed}
    intake = checking.before.after(checking.taken)
    index, record = intake.index, list[int]()
    for before, (state, base) in zip(index.states, index.links[1:], strict=False):
        if link := index.differences.get((state.content, base)):
            if state.id in new and link.removed > FEW_STUDIES and (mark := _mark(intake, before, link, record)):
                return {new[state.id]: [mark]}
            record.append(link.removed)
    return {}


def _mark(intake: Intake, before: MasterState, link: Difference, record: list[int]) -> Finding | None:
    """Return what makes a loss look like an accident. `record` has how many studies left with each earlier change."""
    had, has = (intake.index.contents[content].studies for content in (before.content, link.content))
    lost, most = link.removed, max(record, default=0)
    is_unusual = lost > _TIMES_THE_RECORD * most
    if is_unusual and len(record) >= _CHANGES_FOR_A_RECORD and lost > _LEAST_SHARE * had:
        return refused("lost_unusually", lost=lost, had=had, most=most)
    ends = [before.last_studies] if before.last_studies else []
    if is_unusual and had - has > FEW_STUDIES:  # this spares an ordinary day the scan of the keys
        ends += _highest_keys(intake, before.content)
    end = next((end for end in ends if _have_left(intake, link, end)), None)
    return refused("lost_end", lost=lost, had=had, study=end[-1]) if end else None


def _highest_keys(intake: Intake, content: str) -> Iterator[list[Key]]:
    """Yield the last studies in the order of the keys, and in the order in which S-9 comes before S-10."""
    key_types = intake.index.key_types
    studies, texts = content_rows(intake, content, key_types), key_texts(key_types)
    for order in (cols(key_types), [F.length(F.array_join(texts, "")), *cols(key_types)]):
        last = studies.orderBy(*[each.desc() for each in order]).limit(_HIGHEST_KEYS).select(texts).collect()
        yield [tuple(study) for (study,) in reversed(last)]


def _have_left(intake: Intake, link: Difference, studies: list[Key]) -> bool:
    index, rows = intake.index, intake.batches.rows("master", [link.batch])
    keys = rows.where(~F.col("present")).select(*master_values(rows, index, index.key_types))
    wanted = small_frame(intake.spark, {"study": "array<string>"}, [[study] for study in set(studies)])
    left = keys.select(key_texts(index.key_types).alias("study")).join(F.broadcast(wanted), "study", "left_semi")
    return left.count() == len(set(studies))
