import subprocess
import sys

import pytest

# The audit event is raised by hand, so no socket is opened even if the guard is broken.
PRETEND = "import sys; sys.audit('socket.getaddrinfo', 'site.invalid', 443, 0, 0, 0)"


def test_this_process_refuses_other_hosts():
    with pytest.raises(PermissionError, match="loopback only"):
        sys.audit("socket.connect", None, ("192.0.2.1", 443))


def test_child_processes_refuse_other_hosts():
    child = subprocess.run([sys.executable, "-c", PRETEND], capture_output=True, text=True)
    assert "loopback only" in child.stderr
