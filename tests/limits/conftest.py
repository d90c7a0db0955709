import contextlib

import pytest

from duologue.tds import certificates
from duologue.tds.limits import Limits
from duologue.tds.listener import Listener
from duologue.tds.server import TdsServer
from duologue.tsql import Server
from tests.cli.conftest import cli, on  # noqa: F401
from tests.limits.texts import STEERS_A_TERMINAL, TEXTS
from tests.tds.clients import Address, PythonTds
from tests.tds.serving import PASSWORD, prepare


@pytest.fixture
def odd(broker):
    """Each text names a service, its queue and a message type."""
    with broker.transaction() as tx:
        for text in TEXTS:
            tx.create_message_type(text)
            tx.create_contract(text, initiator=[text])
            tx.create_service(text, contracts=[text, "DEFAULT"])
    return broker


@pytest.fixture
def command(on):  # noqa: F811
    def command(*words, status=0):
        result = on(*words)
        assert status in (None, result.status), result.err
        assert not STEERS_A_TERMINAL.search(result.out + result.err), words
        return result

    return command


@pytest.fixture
def client(url, tmp_path):
    """Logged in over TDS as an administrator."""
    files = certificates.self_signed(tmp_path, "localhost")
    security = certificates.security("".join(path.read_text() for path in files), is_required=False)
    prepare(url, name="shop")
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server(url, name="shop"))
        port = stack.enter_context(TdsServer(server, Listener("127.0.0.1", 0, Limits()), security)).port
        yield stack.enter_context(contextlib.closing(PythonTds(Address(port, "admin", PASSWORD, "shop", files[0]))))
