import subprocess
import sys

import pytest

from tests.helpers.forking import start_python

# The audit event is raised by hand, so no socket is opened even if the guard is broken.
PRETEND = "import sys; sys.audit('socket.getaddrinfo', 'site.invalid', 443, 0, 0, 0)"


def test_this_process_refuses_other_hosts():
    with pytest.raises(PermissionError, match="loopback only"):
        sys.audit("socket.connect", None, ("192.0.2.1", 443))


@pytest.mark.parametrize("fresh", [False, True])
def test_child_processes_refuse_other_hosts(fresh):
    with start_python("-c", PRETEND, fresh=fresh, stderr=subprocess.PIPE, text=True) as child:
        assert "loopback only" in child.stderr.read()
