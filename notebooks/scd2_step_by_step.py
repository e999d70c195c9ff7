# Databricks notebook source
# MAGIC %md
# MAGIC # The Type 2 job, step by step
# MAGIC Reads `purgo_playground.clinical_study` and a change workbook, and shows each DataFrame on the way to the
# MAGIC history. It writes nothing. Set the wheel's path in the next cell, and your workbook's in the one after.

# COMMAND ----------

# MAGIC %pip install /Volumes/main/purgo_playground/scd2/clinical_scd2-0.3.0-py3-none-any.whl

# COMMAND ----------

# ruff: noqa: F821
# Databricks provides `spark` and `display`.
from clinical_scd2 import add_scd2_metadata, apply_scd2, apply_workbook
from clinical_scd2.shipped import SAMPLES

workbook = SAMPLES / "finance_changes.xlsx"  # it fits the sample master; yours is "/Volumes/.../changes.xlsx"
keys = ["study_roll_number"]
compare_cols = ["budget_latest_estimate_amt", "study_conduct_status", "drug_latest_name"]
additive_cols = ["budget_latest_estimate_amt"]

# COMMAND ----------

# DBTITLE 1,The master as a history: every study active since 100 days ago
historical_df = add_scd2_metadata(spark.table("purgo_playground.clinical_study"))
display(historical_df)

# COMMAND ----------

# DBTITLE 1,The studies with the workbook's amounts added and its values set, starting today
updated_source_df = apply_workbook(historical_df, workbook, keys, additive_cols)
display(updated_source_df)

# COMMAND ----------

# DBTITLE 1,Joined to the active versions: new keys, and rows that differ in a compared column
result = apply_scd2(historical_df, updated_source_df, keys, compare_cols)
old_and_new = [f"{side}.{name} AS {side}_{name}" for name in compare_cols for side in ("hist", "new")]
display(result.changed_df.selectExpr(*(f"new.{key}" for key in keys), *old_and_new))

# COMMAND ----------

# DBTITLE 1,The versions that end
display(result.expired_records)

# COMMAND ----------

# DBTITLE 1,The versions that begin
display(result.new_records)

# COMMAND ----------

# DBTITLE 1,The versions that stay
display(result.unchanged_records)

# COMMAND ----------

# DBTITLE 1,The history
final_scd2_df = result.final_scd2_df.orderBy(*keys, "effective_start_date")
display(final_scd2_df)
