"""Serves the application until it is told to stop."""

import socket

import uvicorn
from fastapi import FastAPI

from remit.contracts.errors import RemitError
from remit.web.service import Service


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", server_header=False, timeout_graceful_shutdown=5))
        self._service: Service = app.state.service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._service.close()  # uvicorn first waits for open responses, and these wait for runs
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise RemitError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does so only for sockets of its own making
    return listener


def run_server(app: FastAPI, listener: socket.socket) -> None:
    Server(app).run([listener])
