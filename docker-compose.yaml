# Airflow on Postgres for one machine. docs/airflow.md says how to make the .env file that this needs.
name: clinical-scd2

x-airflow: &airflow
  build:
    context: .
    args:
      UID: ${SCD2_UID:?put your user id in .env, see docs/airflow.md}
  environment:
    AIRFLOW__API__BASE_URL: http://127.0.0.1:${SCD2_PORT:-8080}
    AIRFLOW__API__SECRET_KEY: ${SCD2_API_SECRET:?put a secret in .env, see docs/airflow.md}
    AIRFLOW__API_AUTH__JWT_SECRET: ${SCD2_JWT_SECRET:?put a secret in .env, see docs/airflow.md}
    AIRFLOW__CORE__DAGS_FOLDER: /opt/scd2/source/dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: ${SCD2_FERNET_KEY:?put a secret in .env, see docs/airflow.md}
    AIRFLOW__CORE__LOAD_EXAMPLES: "False"
    AIRFLOW__CORE__PARALLELISM: "3" # JVMs at once, however many runs a backfill starts
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${SCD2_POSTGRES_PASSWORD:?put a secret in .env, see docs/airflow.md}@postgres:5432/airflow
    SCD2_CONFIG: /dimensions
    SCD2_HOME: /data
    SCD2_NOTIFY: "${SCD2_NOTIFY:-}"
    SCD2_WEB: "1"
  volumes:
    - airflow:/opt/airflow
    - type: bind
      source: ./include/dimensions
      target: /dimensions
      read_only: true
    - type: bind
      source: ./scd2-data
      target: /data
      bind:
        create_host_path: false # Docker would make it as root
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:16
    user: postgres
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${SCD2_POSTGRES_PASSWORD:?put a secret in .env, see docs/airflow.md}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]
      interval: 5s
      retries: 12
    restart: unless-stopped

  migrate:
    <<: *airflow
    command: [airflow, db, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports:
      - 127.0.0.1:${SCD2_PORT:-8080}:8080

  scheduler:
    <<: *airflow
    command: [airflow, scheduler]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

volumes:
  airflow:
  postgres:
