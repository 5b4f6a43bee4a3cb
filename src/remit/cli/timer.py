"""`--every`: cron, in one process."""

import time
from collections.abc import Callable
from datetime import datetime

from cronsim import CronSim, CronSimError
from tzlocal import get_localzone

from remit.cli.output import note, when
from remit.contracts.errors import RemitError, ThreadBusy, UsageError

_NAP_SECONDS = 10  # the clock is read again this often, since the machine may sleep or have its time set


def next_tick(schedule: str, after: float) -> float:
    """In local time, as cron reckons it."""
    try:
        return next(CronSim(schedule, datetime.fromtimestamp(after, get_localzone()))).timestamp()
    except (CronSimError, StopIteration) as error:
        cause = str(error) or "That time never comes"
        raise UsageError(f'--every takes a cron expression like "*/5 * * * *", not {schedule!r}. {cause}.') from None


def repeat(schedule: str, tick: Callable[[], object]) -> None:
    """Until the process is stopped. Ticks that were missed are not made up for."""
    due = next_tick(schedule, time.time())
    note(f"The first tick is at {when(due)}.", dim=True)
    while True:
        while (left := due - time.time()) > 0:
            time.sleep(min(left, _NAP_SECONDS))
        note(f"Tick at {when(time.time())}", dim=True)
        try:
            tick()
        except ThreadBusy as error:
            note(f"This tick is skipped. {error}", "yellow")
        except UsageError:
            raise
        except RemitError as error:  # the store, or the app's own database, may be back by the next one
            note(f"Error: {error}", "red")
        missed, due = next_tick(schedule, due), next_tick(schedule, max(due, time.time()))
        if missed < due:
            note(f"That tick ran past the one at {when(missed)}, which is skipped.", "yellow")
