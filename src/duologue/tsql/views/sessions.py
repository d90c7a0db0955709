"""The views of this process's sessions and requests. A column whose fact is not kept is NULL."""

import hashlib
import os
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from duologue.tsql.access import visibility
from duologue.tsql.errors import invalid
from duologue.tsql.events import Column
from duologue.tsql.frame import Bound, Frame, Row, Run
from duologue.tsql.functions.registry import TABLES
from duologue.tsql.options import ISOLATION_LEVELS
from duologue.tsql.values import types
from duologue.tsql.views.registry import Look, Record, declared, view

if TYPE_CHECKING:
    from duologue.tsql.session import Session


def _local(seconds: float) -> datetime:
    """Unlike the broker's, these times are compared with GETDATE."""
    return datetime.fromtimestamp(seconds).astimezone().replace(tzinfo=None)


def _handle(session: Session) -> bytes:
    return hashlib.sha256(session.last_request[1].encode("utf-8", "surrogatepass")).digest()


def _described(session: Session) -> Record:
    at = _local(session.last_request[0])
    command = "WAITFOR" if session.waiting_on else None if session.is_running else "AWAITING COMMAND"
    return {
        "session_id": session.id,
        "request_id": 0,
        "host_name": session.host,
        "program_name": session.application,
        "transaction_isolation_level": ISOLATION_LEVELS.index(session.options.isolation),
        "original_login_name": session.original_login or "sa",
        "login_name": session.identity.login or "sa",
        "status": "running" if session.is_running else "sleeping",
        "is_user_process": session.on_receive is None,
        "is_user_transaction": True,
        "database_id": session.database.id,
        "open_transaction_count": session.work.count,
        "command": command,
        "wait_type": session.waiting_on and "BROKER_RECEIVE_WAITFOR",
        "context_info": session.context_info,
        **dict.fromkeys(("login_time", "connect_time"), _local(session.started_at)),
        **dict.fromkeys(("last_request_start_time", "start_time"), at),
        **dict.fromkeys(("sql_handle", "most_recent_sql_handle"), _handle(session)),
    }


@view(
    "dm_exec_sessions",
    """session_id:smallint login_time host_name program_name login_name status context_info:varbinary(128) cpu_time:int
    memory_usage:int last_request_start_time last_request_end_time reads:bigint writes:bigint logical_reads:bigint
    is_user_process transaction_isolation_level:smallint original_login_name database_id open_transaction_count:int""",
)
def _sessions(look: Look) -> list[Record]:
    return [_described(each) for each in sorted(look.session.server.sessions, key=lambda session: session.id)]


@view(
    "dm_exec_requests",
    """session_id:smallint request_id start_time status command sql_handle:varbinary(64) database_id
    blocking_session_id:smallint wait_type wait_time:int last_wait_type wait_resource open_transaction_count:int
    cpu_time:int total_elapsed_time:int reads:bigint writes:bigint logical_reads:bigint""",
)
def _requests(look: Look) -> Iterator[Record]:
    for each in _sessions(look):
        if each["status"] == "running":
            yield {**each, "status": "suspended"} if each["wait_type"] else each


view(
    "dm_exec_connections",
    """session_id connect_time net_transport auth_scheme client_net_address client_tcp_port:int local_net_address
    local_tcp_port:int connection_id:guid most_recent_sql_handle:varbinary(64)""",
)(lambda look: [each for each in _sessions(look) if each["is_user_process"]])
view("dm_tran_session_transactions", "session_id is_user_transaction open_transaction_count:int")(
    lambda look: [each for each in _sessions(look) if each["open_transaction_count"]]
)


@view(
    "sysprocesses",
    """spid:smallint blocked:smallint lastwaittype dbid:smallint cpu:int physical_io:bigint login_time
    last_batch:datetime ecid:smallint open_tran:smallint status hostname program_name cmd loginame
    sql_handle:varbinary(64) request_id""",
)
def _old_sessions(look: Look) -> Iterator[Record]:
    old = {"spid": "session_id", "dbid": "database_id", "open_tran": "open_transaction_count", "cmd": "command"}
    old |= {"hostname": "host_name", "loginame": "login_name", "lastwaittype": "wait_type", "last_batch": "start_time"}
    for each in visibility.records(look.session, look.database, "dm_exec_sessions", _sessions(look)):
        yield {**each, **{name: each[new] for name, new in old.items()}, "ecid": 0}


view("dm_os_sys_info", "cpu_count:int sqlserver_start_time")(
    lambda look: [{"cpu_count": os.cpu_count(), "sqlserver_start_time": _local(look.session.server.started_at)}]
)


def _text(args: list[Bound]) -> tuple[list[Column], Run]:
    """A handle is a digest of the text, so only one who may see the request can ask for it."""
    if len(args) != 1:
        raise invalid(313, "sys.dm_exec_sql_text takes a handle.")
    read = args[0].to(types.BYTES).run

    def rows(frame: Frame) -> list[Row]:
        handle = read(frame)
        texts = {each.last_request[1] for each in list(frame.session.server.sessions) if _handle(each) == handle}
        return [(None, None, None if "password" in text.lower() else text) for text in texts]

    return declared("dbid:smallint objectid:int text:nvarchar(max)"), rows


TABLES["SYS.DM_EXEC_SQL_TEXT"] = _text
