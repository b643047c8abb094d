"""Where events may be sent. A subscriber's DNS must not be able to aim us at our own network."""

import ipaddress
import socket

import httpx2

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# IPv6 addresses that a gateway turns into the IPv4 address in their last four bytes.
TRANSLATED = [ipaddress.ip_network(net) for net in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]
HINT = "Only whoever runs this server can allow that."


class Refused(Exception):
    pass


def check_url(text: str, *, allow_private: bool) -> httpx2.URL:
    """Refuse a URL that is malformed or plainly private. This does not ask DNS."""
    try:
        url = httpx2.URL(text)
    except (httpx2.InvalidURL, UnicodeError):
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < _port(url) < 65536:
        raise Refused("The URL must be like https://helpdesk.example.com/events.")
    if not allow_private:
        if url.host == "localhost" or not _could_be_public(url.host):
            raise Refused(f"{url.host} is a private address. {HINT}")
        if url.scheme != "https":
            raise Refused(f"Plain http is for a private network only. {HINT}")
    return url


def resolve(url: httpx2.URL, *, allow_private: bool) -> list[str]:
    """The host's checked addresses. Connect to these, since a second look-up could differ."""
    found = socket.getaddrinfo(url.raw_host, _port(url), type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(item[4][0]) for item in found))
    if not allow_private and not all(map(_could_be_public, addresses)):
        raise Refused(f"{url.host} leads to a private address. {HINT}")
    return addresses


def is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in TRANSLATED):
            return is_public(ipaddress.IPv4Address(address.packed[-4:]))
        if address.sixtofour or address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


def _could_be_public(host: str) -> bool:
    try:
        return is_public(ipaddress.ip_address(host))
    except ValueError:
        return True


def _port(url: httpx2.URL) -> int:
    return (443 if url.scheme == "https" else 80) if url.port is None else url.port
