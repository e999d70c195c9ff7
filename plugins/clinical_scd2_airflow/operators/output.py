"""The output of a job, parted into its log and its reply."""

from collections import deque
from collections.abc import Iterable, Iterator

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.job.protocol import Reply

_LINES_IN_ERROR = 20


class JobOutput:
    def __init__(self) -> None:
        self.reply: Reply | None = None
        self._last_lines: deque[str] = deque(maxlen=_LINES_IN_ERROR)

    def log_lines(self, lines: Iterable[str]) -> Iterator[str]:
        """The lines meant for people. The reply is kept aside."""
        for line in lines:
            if reply := Reply.find(line):
                self.reply = reply
            else:
                self._last_lines.append(line.rstrip())
                yield line.rstrip()

    def result(self, exit_code: int) -> Reply:
        """Only a reply makes a refusal: Python also exits with 2 when its script is missing."""
        if self.reply and (self.reply.refusal or exit_code == 0):
            return self.reply
        raise Scd2Error("\n".join([f"The job did not finish (exit code {exit_code}). It ended:", *self._last_lines]))
