"""Opens the TCP port: on loopback unless the `host` setting says otherwise, and with TLS if there is a certificate."""

import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.model.errors import Invalid
from afterword.server.services import Services
from afterword.support.server_urls import is_loopback

if TYPE_CHECKING:
    import ssl


def listen(services: Services) -> socket.socket:
    """Return the listening socket, and put its URL and any warnings in `services.info`."""
    settings = services.settings
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        sock = socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        if not is_loopback(settings.host) or settings.public_url:  # Others know it by its port.
            fix = f"Set `host` and `port` in {services.data_dir.config}."
            raise Invalid(
                f"The server cannot listen on {settings.host}, port {settings.port}: {cause}.", fix=fix
            ) from error
        # Hooks and commands use the socket, so a port that is taken need not stop them.
        sock = socket.create_server(("127.0.0.1", 0))
        services.info.warnings.append(
            f"Port {settings.port} is taken ({cause}), so REST and MCP over HTTP are on port "
            f"{sock.getsockname()[1]} this time. For a lasting one, set `port` in {services.data_dir.config}."
        )
    # Connections inherit it. Without it, a reply's body waits 40 ms behind its headers.
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = sock.getsockname()[:2]
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(address, f"[{address}]" if ":" in address else address)
    services.info.url = f"{'https' if settings.tls_cert else 'http'}://{name}:{port}"
    if not (is_loopback(settings.host) or settings.tls_cert or settings.public_url.startswith("https:")):
        services.info.warnings.append(
            f"The server listens on {settings.host} without TLS, so tokens cross the network in the clear. "
            "Set `tls_cert` and `tls_key`; or, behind a proxy that has TLS, `public_url`."
        )
    return sock


def tls_context(services: Services) -> "ssl.SSLContext | None":
    """Return the TLS context for the configured certificate, or None if there is none."""
    settings = services.settings
    if not (settings.tls_cert or settings.tls_key):
        return None
    import ssl  # A session's start may be waiting, and few servers need it this early.

    # The key may be in the certificate's file.
    cert, key = (
        services.data_dir.root / Path(name).expanduser()
        for name in (settings.tls_cert, settings.tls_key or settings.tls_cert)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, password="")
    except OSError as error:
        cause = "they are no certificate and its key" if isinstance(error, ssl.SSLError) else error.strerror
        fix = "`tls_cert` and `tls_key` must name PEM files, and the key must have no passphrase."
        raise Invalid(f"TLS cannot start with {cert} and {key}: {cause}.", fix=fix) from error
    return context
