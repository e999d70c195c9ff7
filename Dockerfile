FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/*

# Your own user id, so that the mounted data stays yours. Spark needs the id to have a name.
ARG UID=1000
RUN useradd --uid "$UID" --create-home scd2 \
    && install -d -o scd2 -m 700 /opt/scd2 /opt/airflow /opt/airflow/logs
USER scd2
WORKDIR /opt/scd2
ENV PATH=/opt/scd2/venv/bin:$PATH AIRFLOW_HOME=/opt/airflow

COPY --chown=scd2 . source
RUN python -m venv venv \
    && pip install --no-cache-dir -c source/requirements.txt "./source[spark-submit,postgres,web]" \
    && python -m clinical_scd2.runtime

ENTRYPOINT ["tini", "--"]
