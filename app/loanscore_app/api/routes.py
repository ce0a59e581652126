"""Routes, each of which says what a caller needs in order to use it."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from fastapi import APIRouter
from starlette.routing import compile_path

from loanscore_app.service.keys import Key

_Handler = TypeVar("_Handler", bound=Callable[..., Any])


class Access(NamedTuple):
    """What a route needs of its caller."""

    scope: str | None = None
    """The scope that a key must have. With None, any valid key will do."""
    or_scopes: tuple[str, ...] = ()
    """Other scopes that will do as well."""
    stored: bool = False
    """The route shows or changes stored data, and so needs a key even while there are none."""
    page: bool = False
    """The route holds no data and needs no key. While there are none, it is for this machine."""
    anyone: bool = False
    """The route is open to every caller, wherever it is."""
    across_products: bool = False
    """Unless its path names a product, the route itself keeps to those of the caller's key."""

    def admits(self, key: Key) -> bool:
        return not self.scope or key.allows(self.scope) or any(map(key.allows, self.or_scopes))


ANYONE = Access(anyone=True)
PAGE = Access(page=True)
ANY_KEY = Access()
SCORE = Access("score")
METRICS = Access("metrics", or_scopes=("read",))
READ = Access("read", stored=True)
REVIEW = Access("review", stored=True)
READ_OR_REVIEW = Access("read", or_scopes=("review",), stored=True)
PROPOSE = Access("propose", stored=True)


class Routes:
    """A group of routes. The API's reference shows them under `tag`, if they are `listed`."""

    def __init__(self, tag: str, *, listed: bool = True) -> None:
        self.router = APIRouter(tags=[tag], include_in_schema=listed)
        self.access_by_path: dict[str, Access] = {}

    def declare(self, path: str, access: Access) -> None:
        self.access_by_path[path] = access

    def get(self, path: str, access: Access, **options: Any) -> Callable[[_Handler], _Handler]:
        self.declare(path, access)
        return self.router.get(path, **options)

    def post(self, path: str, access: Access, **options: Any) -> Callable[[_Handler], _Handler]:
        self.declare(path, access)
        return self.router.post(path, **options)

    def page(self, path: str, access: Access = PAGE) -> Callable[[_Handler], _Handler]:
        """Add a route that is for a browser. The API's reference leaves it out."""
        self.declare(path, access)
        return self.router.api_route(path, methods=["GET", "HEAD"], include_in_schema=False)


class AccessByPath:
    """Finds what a request needs before any routing, so that a stranger's body is never read."""

    def __init__(self, groups: Iterable[Routes]) -> None:
        self._by_exact_path: dict[str, Access] = {}
        self._by_pattern: dict[re.Pattern[str], Access] = {}
        for group in groups:
            for path, access in group.access_by_path.items():
                if "{" in path:
                    pattern, _, _ = compile_path(path)
                    self._by_pattern[pattern] = access
                else:
                    self._by_exact_path[path] = access

    def of(self, path: str) -> Access:
        """Give what a path needs. A path that no route declares is guarded as stored data is."""
        if path in self._by_exact_path:
            return self._by_exact_path[path]
        for pattern, access in self._by_pattern.items():
            if pattern.match(path):
                return access
        return READ
