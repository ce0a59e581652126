"""One process of the service. It has a `Service` for each product, and finds new products."""

import threading
import time
from contextlib import suppress

from loanscore.errors import NoLiveVersion, NotFound, quoted
from loanscore.files import remove_abandoned_drafts
from loanscore.registry.products import existing_product, named_products
from loanscore.registry.registry import Registry
from loanscore_app.kept_models import free_what_was_let_go
from loanscore_app.log.entries import ROWS_PER_ENTRY
from loanscore_app.process_log import logger
from loanscore_app.service.checks import check_settings
from loanscore_app.service.service import Service
from loanscore_app.service.shared import Shared
from loanscore_app.settings import ServiceSettings

_POLL_SECONDS = 0.1
_SECONDS_BETWEEN_FREEINGS = 5
"""Freeing memory pauses the worker for a moment, so it is done only now and then."""


class Worker:
    """Making one touches neither the registry nor the log. `start` does that."""

    def __init__(self, settings: ServiceSettings, *, rows_per_entry: int = ROWS_PER_ENTRY) -> None:
        check_settings(settings)
        self.shared = Shared(settings, rows_per_entry=rows_per_entry)
        self.main = Service(self.shared, Registry(settings.models), settings.config)
        """It answers the routes that name no product. If it is a named one, no other is served."""
        self.services = {self.main.product: self.main}
        """The service of each product, by its name. It is replaced as a whole, and not changed."""
        self._is_warm = False
        self._adding = threading.Lock()
        self._stopping = threading.Event()

    def start(self) -> None:
        """Load and warm the live models. No fault stops it: `check_ready` then says what it is."""
        self.shared.start()
        self._start(self.main)
        self._add_new_products()
        threading.Thread(target=self._watch, name="registry", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self.shared.stop()

    def check_ready(self) -> None:
        """Raise unless some product could decide now. One that cannot must not stop the others."""
        for service in self.services.values():
            with suppress(NoLiveVersion):
                service.check_ready()
                return
        self.main.check_ready()

    def find(self, product: str) -> Service:
        """A product's service, even if the product is too new for the watching thread to know."""
        self._add_new_products()
        if product not in self.services:
            raise NotFound(f"There is no product {quoted(product)}. GET /products lists them.")
        return self.services[product]

    def _add_new_products(self) -> None:
        if self.main.product:
            return
        home = self.main.registry
        with self._adding, suppress(OSError, NotFound):
            for name in named_products(home):
                if name not in self.services:
                    service = Service(self.shared, existing_product(home, name), config=None)
                    self._start(service)
                    self.services = dict(sorted({**self.services, name: service}.items()))

    def _start(self, service: Service) -> None:
        remove_abandoned_drafts(service.registry.root)
        self.shared.traffic.prepare(service.product)
        service.served.poll()
        try:
            # The kernels are the same for every product, and warming a model takes memory.
            if not self._is_warm:
                service.warm()
                self._is_warm = True
        except NoLiveVersion:
            pass
        except Exception:
            logger.exception("A product's models could not be warmed.")

    def _watch(self) -> None:
        next_freeing = time.monotonic() + _SECONDS_BETWEEN_FREEINGS
        while not self._stopping.wait(_POLL_SECONDS):
            self._add_new_products()
            for service in self.services.values():
                service.served.poll()
                if time.monotonic() > next_freeing:
                    free_what_was_let_go()
                    next_freeing = time.monotonic() + _SECONDS_BETWEEN_FREEINGS
