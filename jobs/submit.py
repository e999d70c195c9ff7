"""What spark-submit runs: one task of the DAG."""

import sys

from clinical_scd2.job.task import main

if __name__ == "__main__":
    sys.exit(main())
