"""The process that talks to W&B. It reads the driver's messages, and prints lines for the user."""

import os
import pickle
import sys
from contextlib import suppress

from discoverlab.report.tracking.session import Session


def main() -> None:
    # Only our own lines may reach the user, so whatever W&B prints goes to the log.
    to_user = os.dup(1)
    os.dup2(2, 1)
    os.nice(5)

    def tell(line: str) -> None:
        with suppress(OSError):  # the driver may be dead
            os.write(to_user, f"{line}\n".encode(errors="replace"))

    session = Session(tell)
    try:
        while True:
            try:
                method, arguments = pickle.load(sys.stdin.buffer)
            except (EOFError, pickle.UnpicklingError):
                break
            getattr(session, method)(*arguments)
    finally:
        session.close()


if __name__ == "__main__":
    main()
