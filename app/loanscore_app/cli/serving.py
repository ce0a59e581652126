"""The commands `serve` and `demo`."""

import os
import socket
from pathlib import Path
from typing import Annotated

from typer import Option

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options
from loanscore_app.cli.output import note, progress, say

Host = Annotated[str, Option(envvar="LOANSCORE_HOST", help="The address to listen on.")]
Port = Annotated[
    int, Option(envvar="LOANSCORE_PORT", min=1, max=65535, help="The port to listen on.")
]
Workers = Annotated[
    int,
    Option(
        envvar="LOANSCORE_WORKERS",
        min=1,
        help="How many processes answer requests. One for each core is best.",
    ),
]

_DEFAULT_HOST = "127.0.0.1"
_DEFAULT_PORT = 8000
_HOSTS_THAT_LOCALHOST_REACHES = ("127.0.0.1", "0.0.0.0", "::", "::1")
_SETTINGS_OF_A_REAL_SERVICE = (
    "LOANSCORE_DATABASE_URL",
    "LOANSCORE_STATE",
    "LOANSCORE_CONFIG",
    "LOANSCORE_MIGRATE",
    "LOANSCORE_HORIZON_DAYS",
)


def serve(
    host: Host = _DEFAULT_HOST,
    port: Port = _DEFAULT_PORT,
    workers: Workers = 1,
    root_path: Annotated[
        str,
        Option(
            envvar="LOANSCORE_ROOT_PATH",
            help="The path under which your proxy serves loanscore, such as /scoring.",
        ),
    ] = "",
    config: options.Config = None,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Answer applications over HTTP with the live version."""
    from loanscore.registry.products import named_products
    from loanscore.registry.registry import Registry
    from loanscore_app.api import server
    from loanscore_app.service.checks import check_settings
    from loanscore_app.settings import service_settings

    # Each worker reads its settings from the environment.
    os.environ["LOANSCORE_MODELS"] = str(models)
    if config:
        os.environ["LOANSCORE_CONFIG"] = str(config)
    # A bad setting is refused here, once, and not in each worker.
    check_settings(service_settings())
    _require_free_port(host, port)

    shown_host = "localhost" if host in _HOSTS_THAT_LOCALHOST_REACHES else host
    address = f"http://{shown_host}:{port}/"
    registry = Registry(models)
    if (products := named_products(registry)) and not registry.names():
        address += f"products/{products[0]}/"
    note(f"Starting. The console will be at {address} and the API's reference at /docs.")
    server.run(host=host, port=port, workers=workers, root_path=root_path)


def demo(
    host: Host = _DEFAULT_HOST,
    port: Port = _DEFAULT_PORT,
    models: Annotated[Path, Option(help="The demo's own folder.")] = Path("loanscore-demo"),
) -> None:
    """Simulate a loan book, train on it and serve it, in a folder of its own."""
    _require_free_port(host, port)
    # Simulated decisions must never reach a real log.
    for name in _SETTINGS_OF_A_REAL_SERVICE:
        os.environ.pop(name, None)

    from loanscore_app.cli.training_output import show_trained
    from loanscore_app.demo.preparing import prepare

    os.environ["LOANSCORE_DEMO"] = "true"
    say("This loan book and its traffic are simulated. No row is a real person's.")
    new_version = prepare(models, progress())
    if new_version:
        show_trained(new_version, models / new_version.name)
    say(f"\nTry it: curl localhost:{port}/explain --json @{models / 'application.json'}\n")
    serve(host=host, port=port, models=models)


def _require_free_port(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InvalidSetting(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
