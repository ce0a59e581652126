"""Routes, each of which says what a caller needs in order to use it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from fastapi import APIRouter
from starlette.routing import compile_path

from loanscore_app.service.keys import Key


class Access(NamedTuple):
    scope: str | None = None
    """What a key must have. With None, any valid key will do."""
    stored: bool = False
    """It shows or changes stored data, and so needs a key even while there are none."""
    page: bool = False
    """It holds no data and needs no key. While there are none, it is only for this machine."""
    anyone: bool = False
    or_scope: str = "admin"
    """Another that will do as well."""

    def admits(self, key: Key) -> bool:
        return not self.scope or key.allows(self.scope) or key.allows(self.or_scope)


SCORE, METRICS = Access("score"), Access("metrics", or_scope="read")
READ, REVIEW = Access("read", stored=True), Access("review", stored=True)
DECISIONS = READ._replace(or_scope="review")
PAGE, ANYONE = Access(page=True), Access(anyone=True)
_Handler = TypeVar("_Handler", bound=Callable[..., Any])


class Routes:
    def __init__(self, tag: str, *, listed: bool = True) -> None:
        """`listed` is whether the API's reference shows them."""
        self.router = APIRouter(tags=[tag], include_in_schema=listed)
        self.access: dict[str, Access] = {}

    def get(self, path: str, access: Access, **options: Any) -> Callable[[_Handler], _Handler]:
        self.access[path] = access
        return self.router.get(path, **options)

    def post(self, path: str, access: Access, **options: Any) -> Callable[[_Handler], _Handler]:
        self.access[path] = access
        return self.router.post(path, **options)

    def page(self, path: str) -> Callable[[_Handler], _Handler]:
        """Something for a browser, which the API's reference leaves out."""
        self.access[path] = PAGE
        return self.router.api_route(path, methods=["GET", "HEAD"], include_in_schema=False)


class AccessByPath:
    """Finds a request's need before any routing, so that a stranger's body is never read."""

    def __init__(self, groups: Iterable[Routes]) -> None:
        declared = {path: access for group in groups for path, access in group.access.items()}
        self._exact = {path: access for path, access in declared.items() if "{" not in path}
        self._patterns = [
            (compile_path(p)[0], access) for p, access in declared.items() if "{" in p
        ]

    def of(self, path: str) -> Access:
        if (access := self._exact.get(path)) is not None:
            return access
        return next((access for pattern, access in self._patterns if pattern.match(path)), READ)
