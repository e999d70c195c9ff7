"""The worker's process. It answers the calls on the descriptor that it is given, until the server closes that."""

import logging
import os
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil

from clinical_scd2.runtime.process import keep_lean, show_progress

MOST_MEMORY_MB = 2048


def main() -> None:
    keep_lean()
    show_progress()
    logging.getLogger("clinical_scd2").setLevel(logging.WARNING)

    from clinical_scd2.web.pages.dispatch import result_of

    most = int(os.environ.get("SCD2_WORKER_MB") or MOST_MEMORY_MB) * 2**20
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    with suppress(EOFError, ConnectionError):
        while True:
            result = result_of(connection.recv())
            used = psutil.Process().memory_info().rss  # not its peak, which begins at the server's
            # After an error that nobody foresaw, the engine may be in any state.
            connection.send((result, used > most or result.status == 500))


if __name__ == "__main__":
    main()
