"""On PYTHONPATH, this guards every Python that a test starts.

It refuses any address but loopback. It makes errors of a warning that comes from prcrawl's code or
names it, and of a coroutine that was never awaited.
"""

import os
import sys
import warnings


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


def exit_if_never_awaited(unraisable):
    """Python raises this error where nothing can catch it, and would carry on."""
    sys.__unraisablehook__(unraisable)
    if "was never awaited" in str(unraisable.exc_value):
        os._exit(70)


warnings.filterwarnings("error", module=r"prcrawl(\.|$)")
warnings.filterwarnings("error", message=r".*\bprcrawl\.")
warnings.filterwarnings("error", message="coroutine .* was never awaited")
# This one is laid at the door of whatever code the garbage collector happens to interrupt.
warnings.filterwarnings("ignore", category=ResourceWarning)
# pytest imports this module too, and has a hook of its own.
if __name__ == "sitecustomize":
    sys.unraisablehook = exit_if_never_awaited
