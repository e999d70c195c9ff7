"""A task whose job is a process on the Airflow worker."""

from pathlib import Path
from tempfile import TemporaryDirectory

from airflow.sdk import Context

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.job.protocol import NEEDS_ATTENTION, Reply, Task
from clinical_scd2_airflow.dimensions import make_input_folders
from clinical_scd2_airflow.operators.job import JobOperator


class WorkerJobOperator(JobOperator):
    def run_process(self, arguments: list[str]) -> None:
        """Runs the job with its output in the task's log. Raises unless it exits with 0."""
        raise NotImplementedError

    def run_job(self, task: Task, context: Context) -> Reply:
        if not task.form.dry_run and task.name != NEEDS_ATTENTION:
            make_input_folders(self.config, self.home)
        with TemporaryDirectory() as folder:
            file = Path(folder, "reply")
            file.touch()
            self.run_process([f"--reply={file}", f"--task={task.encode()}"])
            if reply := Reply.on_line(file.read_text()):
                return reply
        raise Scd2Error("The job ended without a reply. Its output is above.")
