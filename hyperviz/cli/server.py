"""`hyperviz serve`: the dashboard on loopback, or elsewhere behind a login."""

import errno
import ipaddress
import os
import secrets
import signal
import socket
import threading
import webbrowser
from collections.abc import Iterable
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from hyperviz.errors import InputError
from hyperviz.runs.resources import DASHBOARD

USER, PASSWORD_VARIABLE, MIN_PASSWORD = "hyperviz", "HYPERVIZ_PASSWORD", 12


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.casefold() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _first_visit(address: str, port: int, url: str | None) -> None:
    """Ask for the page once, since Panel prepares its scripts on the first request; then
    open it.
    """
    if is_loopback(address):
        with suppress(OSError), closing(HTTPConnection(address, port)) as connection:
            connection.request("GET", "/")
            connection.getresponse().read()
    if url:
        webbrowser.open(url)


def _stop_on_signals(loop: Any) -> None:
    """Stop the loop at a kill or a closed terminal, as Panel does at Ctrl-C.

    Raising KeyboardInterrupt is not enough: Python swallows it in a finalizer or weakref callback.
    """

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.default_int_handler)  # a second one interrupts a busy loop
        loop.asyncio_loop.call_soon_threadsafe(loop.stop)

    for number in signal.valid_signals():
        if signal.getsignal(number) is signal.default_int_handler:
            signal.signal(number, stop)


def serve(run: Path, address: str, ports: Iterable[int], host_names: list[str], show: bool) -> None:
    """Serve a run on the first free one of `ports`, until interrupted."""
    password, local = os.environ.get(PASSWORD_VARIABLE, ""), is_loopback(address)
    if (password or not local) and len(password) < MIN_PASSWORD:
        raise InputError(
            "A login, which listening beyond this machine needs, takes a password of "
            f"{MIN_PASSWORD} or more characters in the environment variable {PASSWORD_VARIABLE}. "
            f"The user name is `{USER}`."
        )

    from bokeh.document import Document
    from panel.io.application import build_single_handler_application
    from panel.io.server import get_server

    application: Any = build_single_handler_application(
        DASHBOARD / "app.py", [str(run.expanduser().resolve())]
    )
    application.initialize_document(
        Document()
    )  # reads the run now, so that the first visit is quick
    login: dict[str, Any] = {
        "basic_auth": {USER: password},
        "cookie_secret": secrets.token_urlsafe(32),
        # Panel's own login pages fetch images from the internet.
        "login_template": str(DASHBOARD / "login.html"),
        "logout_template": str(DASHBOARD / "login.html"),
    }
    host = f"[{address}]" if ":" in address else address
    names = [*host_names, *([] if local else [socket.gethostname()]), "localhost", "127.0.0.1"]
    names += [] if address in ("0.0.0.0", "::") else [host]
    for port in ports:
        if not 0 < port < 2**16:
            raise InputError(f"--port must be from 1 to 65535, not {port}.")
        try:
            server = get_server(
                {"/": application},
                port=port,
                address=address,
                websocket_origin=[f"{name}:{port}" for name in names],
                **(login if password else {}),
            )
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(
                    f"Cannot listen on {host}:{port} ({error.strerror}). Check --address and "
                    "--port."
                ) from error
        else:
            _stop_on_signals(server.io_loop)
            url = f"http://{host if local else names[0]}:{port}/"
            print(f"The dashboard is at {url} (Ctrl-C stops it)", flush=True)
            server.start()
            threading.Thread(
                target=_first_visit, args=[address, port, url if show else None], daemon=True
            ).start()
            with suppress(KeyboardInterrupt):
                server.io_loop.start()
            return
    raise InputError(f"Port {port} is in use. Choose another with --port.")
