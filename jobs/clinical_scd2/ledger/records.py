"""Defines the records that the ledger's commits hold. docs/ledger.md describes them."""

import datetime as dt
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding
from clinical_scd2.core.grain import Grain
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.text import key_text
from clinical_scd2.rules.question import Answer
from clinical_scd2.rules.rates import Rate

Origin = Literal["adopted", "table", "export"]  # for one date, the later outranks the earlier
FORMAT = 3
InputKind = Literal["workbook", "answers", "export", "table"]
# Left to itself, pydantic would read a moment at midnight as a date.
StoredPoint = Annotated[
    dt.datetime | dt.date,
    BeforeValidator(lambda given: Grain("timestamp").read(given) if isinstance(given, str) else given),
]


class RowSet(BaseModel):
    """The content of a state: the rows of one export or table version. Several dates may share it."""

    id: str
    columns: dict[str, str]
    studies: int
    has_repeats: bool | None = None  # of identical rows. None in format 1


class Difference(BaseModel):
    """A batch of ledger rows: those by which `content` differs from `base`."""

    content: str
    base: str | None
    batch: str = Field(default_factory=new_id)
    rows: int = 0
    removed: int = 0


class MasterState(BaseModel):
    """The master on a date."""

    id: str = Field(default_factory=new_id)
    date: dt.date
    origin: Origin
    at: dt.datetime | None = None  # the time in an export's name. At the grain of timestamps, other states have one too
    name: str
    content: str
    notes: list[str] = []  # the texts around an export's table
    last_studies: list[Key] = []  # those of the last rows of a CSV or Excel export
    sha256: str | None = None
    folder_sha256: list[str] = []  # of the files of this date that the exports folder had at the time
    version: int | None = None
    version_at: dt.datetime | None = None  # when `version` was committed. None in older ledgers
    as_of: StoredPoint | None = None  # the point of its snapshot, or of its last rows in a feed
    base: str | None = None  # the content that preceded it when it was taken in

    @property
    def title(self) -> str:
        return self.name if self.version is None else f"{self.name} version {self.version}"

    @property
    def slot(self) -> tuple[dt.date, Origin, dt.datetime | None]:
        """Return what a state shares with the one that it replaces."""
        return self.date, self.origin, self.at


class FeedRead(BaseModel):
    """How far a feed was read: a checksum for each day that was new, and a batch with a hash of each row."""

    table: str
    batch: str = Field(default_factory=new_id)
    days: dict[dt.date, str]


class MasterInputs(BaseModel):
    """What a run takes in from the master. Every field is a list, so that two of these can be added."""

    contents: list[RowSet] = []
    # Format 1 calls them encodings.
    differences: list[Difference] = Field(default=[], validation_alias=AliasChoices("differences", "encodings"))
    states: list[MasterState] = []
    skipped: list[str] = []  # contents of the master table that were bad or out of reach
    late: list[str] = []  # contents of the master table that came after their day was closed
    feed_reads: list[FeedRead] = []


class Revaluation(BaseModel):
    """The rates of one column on one day, which may be none. They are kept only to spare each replay the search."""

    date: dt.date
    column: str
    link: str  # the contents before and after
    additions: str | None = None  # a fingerprint of the workbooks that bear on it, if any could
    rates: tuple[Rate, ...] = ()


class Workbook(BaseModel):
    """One save of a workbook. Its `id` is the batch of its edits and of its bytes."""

    id: str = Field(default_factory=new_id)
    name: str
    date: dt.date
    sha256: str | None = None  # None for the values that `adopt` kept
    inbox_sha256: str | None = None  # of the inbox's file of this name at the time
    edits: int
    columns: list[str]
    first_day: dt.date
    last_day: dt.date
    net: dict[str, Decimal] | None = None  # the sum of its additions, by column. None in format 1
    plain_amounts: bool = False  # some of them stood under a header that does not say "(add)"
    new_studies: list[Key] = []  # those that the master lacked, as they were typed

    @property
    def title(self) -> str:
        return self.name


class Rekey(BaseModel):
    """From `date` on, the study `old` is `new`."""

    id: str = Field(default_factory=new_id)
    old: Key
    new: Key
    date: dt.date
    reason: str

    @property
    def name(self) -> str:
        return f"rekey {key_text(self.old)}"

    @property
    def title(self) -> str:
        return f"{self.name} to {key_text(self.new)}"


class Retraction(BaseModel):
    input: str
    reason: str
    came_early: bool = False  # a wrong clock let it in, so it counts as new again when its day comes


class Refusal(BaseModel):
    """An input that was not taken in. It is recorded once for each content, of which the ledger keeps nothing."""

    name: str
    kind: InputKind
    content: str  # a file's SHA-256, else whatever tells this try from another
    date: dt.date | None = None
    findings: list[Finding]  # the first few, without their facts
    batch: str | None = None  # of a workbook's bytes, which format 2 kept
    in_folder: bool = False  # it lay in the inbox or among the exports, so each run meets it again


class AnswerFile(BaseModel):
    """A filled-in questions.xlsx. Its `id` is the batch of its bytes."""

    id: str = Field(default_factory=new_id)
    name: str
    sha256: str
    answers: list[str]  # their ids


class Digest(BaseModel):
    """What the studies' values were on every day up to a close. `replay/closed_days.py` computes and checks it."""

    signed: list[str]  # the columns that were compared, and so may never change on those days
    types: dict[str, str]
    studies: str  # the sum for which studies were present
    sums: dict[str, str]  # the sum for each column


class Close(BaseModel):
    """`day` and all before it are closed. Or, with `reopens`, `day` and all after it are open again."""

    day: dt.date
    reason: str
    reopens: bool = False
    studies: int = 0
    totals: dict[str, Decimal] = {}
    digest: Digest | None = None  # None in format 2


class PeoplesInputs(BaseModel):
    """The inputs that people send or decide, and that may therefore need a second person."""

    workbooks: list[Workbook] = Field(default_factory=list)
    rekeys: list[Rekey] = Field(default_factory=list)
    retractions: list[Retraction] = Field(default_factory=list)
    answers: list[Answer] = Field(default_factory=list)
    answer_files: list[AnswerFile] = Field(default_factory=list)
    closes: list[Close] = Field(default_factory=list)

    @property
    def files(self) -> list[Workbook | AnswerFile]:
        return [*self.workbooks, *self.answer_files]


class Submission(BaseModel):
    """Inputs that wait for approval. They count only once a later commit approves them, and then holds them too."""

    id: str = Field(default_factory=lambda: f"a{new_id()[:8]}")
    kind: Literal["workbook", "answers", "retraction", "rekey", "reopening"]
    name: str
    date: dt.date  # the first day that it bears on
    sent_by: str | None  # None for a file from the inbox
    requesters: list[str] = []
    effect: Decimal = Decimal(0)  # over all studies, with signs ignored
    studies: int = 0
    inputs: PeoplesInputs


class Approval(BaseModel):
    """The decision on a submission by whoever made the commit."""

    submission: str
    approves: bool
    reason: str


class Inputs(PeoplesInputs, MasterInputs):
    """What a run takes in."""

    submissions: list[Submission] = Field(default_factory=list)
    approvals: list[Approval] = Field(default_factory=list)
    effects: list[str] = Field(default_factory=list)  # batches: the effect on each study of what needed no approval
    arrivals: list[tuple[Key, Key]] = Field(default_factory=list)  # each new study as typed, and as the master has it
    refusals: list[Refusal] = Field(default_factory=list)
    cleared: list[str] = Field(default_factory=list)  # the names of refused files that were taken away
    repairs: list[str] = Field(default_factory=list)  # what a person accepted of a lost commit or a wrong clock

    def __add__(self, other: "Inputs") -> Self:
        return self.model_copy(
            update={name: getattr(self, name) + getattr(other, name) for name in Inputs.model_fields}
        )

    @property
    def file_names(self) -> list[str]:
        """Return the names of the sheets of answers and of the workbooks."""
        return [each.name for each in self.answer_files] + [each.name for each in self.workbooks]

    @property
    def is_empty(self) -> bool:
        return not any(getattr(self, name) for name in Inputs.model_fields)


class Commit(Inputs):
    """What one run added to the ledger."""

    format: int = FORMAT
    rules: int = Field(
        default_factory=lambda fields: fields["format"]
    )  # the rules' version. Up to format 2, the format's
    id: str = Field(default_factory=new_id)
    sequence: int
    at: dt.datetime
    by: str
    command: str
    run_id: str
    package_version: str
    config: dict[str, Any]
    baseline: dt.date | None = None
    first_run: dt.date | None = None
    last_run: dt.date | None = None
    revaluations: list[Revaluation] = Field(default_factory=list)  # those that this commit's inputs have changed
    engine: str = "spark"
    restores: int = 0  # how often the ledger's Delta table was found restored to an earlier version
    previous: str | None = None  # the SHA-256 of the commit before
    rows_sha256: str | None = None
    sha256: str | None = None  # of this record, and so stored beside it. For a close, it is the seal

    @property
    def batches(self) -> list[str]:
        """Return the batches that came with this commit."""
        files = [] if self.approvals else [file.id for file in self.files]  # approved ones came with their submission
        files += [file.id for each in self.submissions for file in each.inputs.files] + self.effects
        master = [each.batch for each in self.differences] + [each.batch for each in self.feed_reads]
        return master + files + [each.batch for each in self.refusals if each.batch]


Input = MasterState | Workbook | Rekey  # those that can be retracted


class Publication(BaseModel):
    """The proof that these table versions hold the replay of the ledger up to `sequence`."""

    format: int = FORMAT
    sequence: int
    at: dt.datetime
    run_id: str
    versions: dict[str, int]
    gold_settings: str
    counts: dict[str, int] = {}
    history_rows: int | None = None
    # Batches with edits that wait for their study or are asked about. Each run replays them again.
    watched_batches: list[str] = Field(default=[], validation_alias=AliasChoices("watched_batches", "waiting_batches"))
    open_questions: list[str] = []
    raised: list[str] = []  # those of them that are new with this run
    outbox_behind: int | None = None  # the last commit that the outbox tells of, if it could not be written since
