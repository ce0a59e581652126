"""The service in the tests' own process, where races can be arranged and entries kept small."""

import asyncio
import json
import threading

import pandas as pd

from loanscore.tables.typed import from_frame
from loanscore_app.log import lookup, tables
from loanscore_app.log.encodings import records_of
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.listing import Wanted, page_of
from loanscore_app.log.pending import DecisionRequest, Trace
from loanscore_app.log.reviews import Reviewer
from loanscore_app.service.underwriting import rescore
from loanscore_app.service.worker import Worker
from loanscore_app.settings import ServiceSettings
from tests.books import records, small_book

FOR_EVER = 2**43
"""A time that is later than any decision."""


def small_applications(count):
    """Applications for the `small_registry`, each under an id of its own."""
    rows = records(small_book(count, seed=2).drop(columns="defaulted"))
    return [row | {"id": f"A-{number}"} for number, row in enumerate(rows)]


class LocalService:
    def __init__(self, models, url, *, rows_per_entry=3, **settings):
        settings = ServiceSettings(models=models, database_url=url, **settings)
        self.worker = Worker(settings, rows_per_entry=rows_per_entry)
        self.service = self.worker.main
        self.database, self.registry = self.worker.shared.database, self.service.registry
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self.worker.start()
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._wait_for(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.worker.stop()

    def _wait_for(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(120)

    def _request(self, key, body):
        key = key and IdempotencyKey.of("lender", key, json.dumps(body).encode())
        return DecisionRequest(self.service.served.live, "lender", key=key)

    def together(self, requests):
        """Send pairs of a key and an application so that they share one commit.

        Each gets its answer, or the error that it met. Its request id is its application's id.
        """

        async def send_all():
            waiting = [
                self.service.decide(
                    self._request(key, sent), sent, Trace(sent["id"]), explain=False
                )
                for key, sent in requests
            ]
            return await asyncio.gather(*waiting, return_exceptions=True)

        return self._wait_for(send_all())

    def batch(self, applications, key=None, *, as_table=False):
        block = from_frame(pd.DataFrame(applications)) if as_table else applications
        parts = self.service.decide_batch(self._request(key, applications), [block], Trace()).parts
        return [answer for part in parts for answer in records_of(part)]

    def rescore(self, decision_id, changes):
        logged, reviewer = lookup.find(self.database, decision_id), Reviewer("uw")
        return self._wait_for(rescore(self.service, logged, changes, reviewer, "", trial=False))

    def page_of_referrals(self, after, most):
        return page_of(self.database, Wanted("refer", False, 0, FOR_EVER, most), after)

    def open_referrals(self, after=None, most=4):
        """The ids of all that follow `after`, read a page at a time."""
        found = []
        while True:
            decisions, after = self.page_of_referrals(after, most)
            found += [record["decision_id"] for record in decisions]
            if not after:
                return found

    def change_entry(self, entry_id, change):
        """Damage an entry, by a function of its stored bytes."""
        own = tables.entries.c.id == entry_id
        with self.database.writing() as connection:
            payload = connection.execute(tables.entries.select().where(own)).one().payload
            connection.execute(tables.entries.update().where(own).values(payload=change(payload)))

    def lose_log(self):
        with self.database.writing() as connection:
            for table in tables.metadata.sorted_tables:
                connection.execute(table.delete())
