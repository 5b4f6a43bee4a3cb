"""Start Postgres, Temporal's development server and two workers on this machine, until Ctrl-C. Nothing is kept."""

import argparse
import os
import shlex
import subprocess
import sys

from servers import Postgres, Temporal, until_stopped

parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --model, go to `remit worker`.")
parser.add_argument("file", metavar="FILE[:NAME]", help="the team that the workers serve")
arguments, options = parser.parse_known_args()

with Postgres() as postgres, Temporal() as temporal:
    remit = [sys.executable, "-c", "from remit.cli import main; main()"]
    command = [*remit, "worker", arguments.file, "--cluster", temporal.address, *options]
    environment = os.environ | {"REMIT_STORE": postgres.url}
    workers = [subprocess.Popen(command, env=environment, start_new_session=True) for _ in range(2)]
    print(f"In another terminal:\n\n    export REMIT_STORE={postgres.url}")
    print(f"    remit run {shlex.quote(arguments.file)} 'Hello' --cluster {temporal.address}\n", flush=True)
    until_stopped(lambda: all(worker.poll() is not None for worker in workers))
    for worker in workers:
        worker.terminate()
    sys.exit(max(worker.wait() for worker in workers))
