"""Rows that a run has staged for the ledger and not yet committed."""

from pydantic import BaseModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import types_of
from clinical_scd2.ledger.rows import EDIT_FIELDS, master_rows
from clinical_scd2.ledger.store import Store
from clinical_scd2.storage.files import literal_path, schema_text
from clinical_scd2.storage.workspace import Part, Workspace


class WholeVersion(BaseModel):
    """A version of the master table that goes in whole. It cannot change, so it is not copied to `runs/`."""

    batch: str
    version: int
    names: list[str]


class Pending(BaseModel):
    parts: list[Part] = []
    versions: list[WholeVersion] = []
    edits: list[str] = []  # JSON Lines files
    files: dict[str, str] = {}  # workbooks' bytes by batch

    def frames(self, store: Store, workspace: Workspace, *, with_bytes: bool = False) -> list[DataFrame]:
        frames = [workspace.read(part) for part in self.parts]
        for whole in self.versions:
            master = store.tables.read(store.spec.master, whole.version).toDF(*whole.names)
            frames.append(master_rows(master, types_of(master), store.spec.keys, F.lit(whole.batch)))
        if self.edits:
            reader = store.spark.read.schema(schema_text({"batch": "string", **EDIT_FIELDS}))
            edits = reader.json([literal_path(workspace.folder / name) for name in self.edits], mode="FAILFAST")
            frames.append(edits.withColumn("kind", F.lit("edit")))
        for batch, name in self.files.items() if with_bytes else ():
            file = store.spark.read.format("binaryFile").load(literal_path(workspace.folder / name))
            frames.append(
                file.select(F.lit("file").alias("kind"), F.lit(batch).alias("batch"), F.col("content").alias("bytes"))
            )
        return frames
