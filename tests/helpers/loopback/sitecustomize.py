"""Refuses any address but loopback. On PYTHONPATH, it guards every Python that a test starts."""

import sys


def refuse_other_hosts(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host or "localhost"
    if host not in ("localhost", "::1") and not host.startswith("127."):
        raise PermissionError(f"tests may reach loopback only, not {host}")


sys.addaudithook(refuse_other_hosts)
