"""Where a run listens: HOST:PORT, [IPv6]:PORT, or a bare port on loopback."""

import re
import socket
from typing import NamedTuple, Self

from ...errors import UsageError

_FORM = re.compile(r"(?:(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+|\*)):)?(?P<port>\d{1,5})")


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, setting: str) -> Self:
        found = _FORM.fullmatch(text.strip().removeprefix("tcp://"))
        if not found or not 0 < int(found["port"]) < 2**16:
            raise UsageError(
                f"{setting}: {text!r} must be HOST:PORT or a bare PORT, with a port from 1 to 65535"
            )
        host = found["six"] or found["host"] or "127.0.0.1"
        return cls("0.0.0.0" if host == "*" else host, int(found["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if self.is_ipv6 else f"{self.host}:{self.port}"

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.host

    def resolved(self) -> "Address":
        """Replaces the host's name by its number. Both ends prefer IPv4, so that they agree."""
        try:
            found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise UsageError(f"cannot find the host {self.host!r}: {error}") from None
        first = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return Address(str(first[4][0]), self.port)

    def check_free(self) -> None:
        """Raises `UsageError` unless this machine could listen here."""
        address = self.resolved()
        try:
            with socket.socket(socket.AF_INET6 if address.is_ipv6 else socket.AF_INET) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as ZeroMQ does
                probe.bind(address)
        except OSError as error:
            raise UsageError(f"listen: cannot listen on {self}: {error.strerror}") from None
