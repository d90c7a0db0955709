"""Speaking the protocol between nodes by hand."""

import contextlib
import socket
import time
from uuid import uuid4

from duologue.core.security import master_key
from duologue.node.network import tls
from duologue.node.network.connection import split
from duologue.store import credentials
from duologue.wire import codec
from duologue.wire.frames import Goodbye, Item, Packet, Parcel


@contextlib.contextmanager
def calling(net, caller, bank, *, at_most=None):
    """A bare connection to the test's own node, with `caller`'s certificate."""
    own = (
        caller.perform(lambda session: master_key.kept(session, credentials.OWN)) if caller else tls.new_credential("")
    )
    context = tls.context(own, [bank.certificate()], is_server=False)
    if at_most:
        context.minimum_version = context.maximum_version = at_most
    with socket.create_connection(split(net.addresses["bank"]), 20) as raw, context.wrap_socket(raw) as stream:
        yield stream


def goodbye(stream):
    reader = codec.Reader()
    while data := stream.recv(4096):
        for frame in reader.feed(data):
            if isinstance(frame, Goodbye):
                return frame.reason
    return None


def parcel(service, *items, data=None, sender=None, side=None, **fields):
    data = codec.encode_items(items) if data is None else data
    content = Parcel(str(uuid4()), 0, str(uuid4()), "", 0, time.time(), len(data), 0, data)
    return codec.encode(Packet(service, None, sender, str(uuid4()), side, content, **fields))


def item(body, conversation=None, sequence=None):
    return Item(1, str(uuid4()), "DEFAULT", body, None, None, None, conversation, conversation and "DEFAULT", sequence)
