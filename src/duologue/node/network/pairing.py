"""Peers: trust in each other's certificates, with the grants and routes that go with it.

An invitation carries a certificate and key that are good for one connection, on which the invited side hands over its
own certificate. So even pairing runs over mutual TLS, and the inviter stores no secret for it.
"""

import base64
import re
import socket
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from duologue.api.engine import Engine
from duologue.core import arguments, lineage
from duologue.core.catalog import Catalog
from duologue.core.ddl import changes
from duologue.core.ddl.network import grant_send
from duologue.core.ddl.routes import check_address, create_route
from duologue.core.routing import PEER, Delay
from duologue.core.security import master_key
from duologue.core.session import Session, Verb
from duologue.errors import AlreadyExists, InvalidArgument, NotFound
from duologue.node.network import sharing, tls
from duologue.node.network.connection import LOGIN_SECONDS, PROTOCOL_ERROR, split
from duologue.node.network.faults import failure
from duologue.store import credentials, sites
from duologue.store.credentials import OWN, Credential
from duologue.store.effects import Op, Sql
from duologue.store.fixed import PUBLIC
from duologue.store.objects import Grant, Member, Peer, Route, Service
from duologue.wire import codec
from duologue.wire.frames import PEER_NAME, Goodbye, Join, Name, PeerName, Ready, Uuid

PREFIX = "duologue1-"
MAX_INVITATION = 300_000  # room for the most services, with the longest names, on both sides
MAX_SERVICES = 100
UNREACHABLE = (9754, 9783, 28080)  # the last: too busy to log us in


class Invitation(Struct, array_like=True):
    name: PeerName  # of the invited side
    inviter: PeerName
    address: Name
    broker: Uuid
    certificate: bytes
    services: tuple[Name, ...]
    remote_services: tuple[Name, ...]
    ticket: bytes
    ticket_key: bytes

    def __str__(self) -> str:
        data = msgspec.msgpack.encode(self)
        return PREFIX + base64.urlsafe_b64encode(data + zlib.crc32(data).to_bytes(4)).decode().rstrip("=")

    @staticmethod
    def read(text: str) -> Invitation:
        # Mail and terminals wrap long lines.
        code = "".join(arguments.text(text, "the invitation", MAX_INVITATION).split()).strip("\ufeff")
        try:
            data = base64.urlsafe_b64decode(code.removeprefix(PREFIX) + "==")
            if code.startswith(PREFIX) and zlib.crc32(data[:-4]).to_bytes(4) == data[-4:]:
                return msgspec.msgpack.decode(data[:-4], type=Invitation)
        except ValueError:
            pass
        raise InvalidArgument(f"that is not a whole invitation; copy all that `peer invite` printed, from {PREFIX!r}")


class Terms(Struct):
    """What the inviter keeps until its invitation is taken."""

    expires_at: float
    remote_services: tuple[str, ...]
    database: str | None


def peer_name(value: object) -> str:
    name = arguments.name(value, "peer")
    if not re.match(PEER_NAME, name) or name.casefold() == PUBLIC:
        raise InvalidArgument(f"{name!r} cannot name a peer; use up to 64 letters, digits and _ . - (but not 'public')")
    return name


def _services(names: Iterable[str]) -> tuple[str, ...]:
    checked = [arguments.name(name, "service", arguments.MAX_FAR_NAME) for name in arguments.many(names, "services")]
    arguments.count(len(checked), "the number of services", 0, MAX_SERVICES)
    return tuple(dict.fromkeys(checked))


def _may_offer(name: str, remote_services: Sequence[str], service: str) -> bool:
    """Else an invited peer could have itself sent what is meant for any service."""
    return service in remote_services or service.partition("/")[0] == name


@contextmanager
def home(engine: Engine) -> Iterator[Engine]:
    found = sharing.home_of(engine, engine.single(Session.current)[0])
    try:
        yield found
    finally:
        if found is not engine:
            found.close()


def _change(home: Engine, at_home: Verb[None], engine: Engine, here: Verb[None]) -> None:
    """Run two verbs: in one transaction, where the broker is its own home."""

    def both(session: Session) -> Op[None]:
        yield from at_home(session)
        yield from here(session)

    for database, verb in [(engine, both)] if home is engine else [(home, at_home), (engine, here)]:
        database.single(verb)


def own_certificate(session: Session) -> Op[bytes]:
    yield from changes.begin(session)
    if (own := (yield from credentials.find(OWN))) is None:
        yield from master_key.keep(session, own := tls.new_credential(OWN))
    return own.certificate


def put_peer(session: Session, peer: Peer, *, replacing: bytes | None = None) -> Op[None]:
    """Add a peer. It may take the place of an invitation, or of the peer with the certificate `replacing`."""
    catalog = yield from changes.begin(session)
    yield from own_certificate(session)
    subject = tls.read_certificate(peer.certificate).subject
    for other in catalog.all(Peer):
        if other.name == peer.name and other.invitation is None and other.certificate != replacing:
            raise AlreadyExists(f"there is a peer {peer.name!r} already; revoke it first, or choose another name", 2714)
        # TLS looks certificates up by subject, so a second one would shut the first out.
        if other.name != peer.name and tls.read_certificate(other.certificate).subject == subject:
            raise AlreadyExists("another peer has that certificate, or one with its subject; revoke that first", 2714)
    catalog, _ = yield from session.current()
    yield from changes.apply(session, catalog, [replace(peer, id=changes.id_for(catalog, Peer, peer.name))])


def _grant(session: Session, peer: str, services: Sequence[str]) -> Op[None]:
    for service in services:
        yield from grant_send(session, service, peer)


def _route(session: Session, peer: str, broker: str, services: Sequence[str]) -> Op[None]:
    """One route for each service, and one for the replies to whichever service at that broker begins a dialog."""
    catalog = yield from changes.begin(session)
    if broker == catalog.settings.broker_id or any(
        route.broker == broker and route.service is None and route.address != PEER + peer
        for route in catalog.all(Route)
    ):
        raise AlreadyExists(f"broker {broker} is known here already, so one database may be a copy of another", 9772)
    yield from create_route(session, f"peer {peer}", peer=peer, broker=broker)
    for service in services:
        yield from create_route(session, f"peer {peer} {service}", service=service, peer=peer, broker=broker)


def _database(session: Session) -> Op[str]:
    [(name,)] = yield Sql("SELECT current_database()::text")
    return str(name)


def invite(
    engine: Engine, name: str, address: str, services: Iterable[str], remote_services: Iterable[str], seconds: float
) -> str:
    name, address = peer_name(name), check_address(address)
    offered, wanted = _services(services), _services(remote_services)
    host = split(address)[0]
    if host in ("0.0.0.0", "::"):
        raise InvalidArgument(f"{host} is not where a peer can reach this node; give the host's own name or address")
    engine.single(lineage.need_original)
    catalog, now = engine.single(Session.current)
    ticket = tls.new_credential("")
    terms = Terms(now + seconds, wanted, catalog.network.msdb and catalog.network.database_name)
    peer = Peer(0, name, ticket.certificate, invitation=msgspec.json.encode(terms).decode())

    def grant(session: Session) -> Op[None]:
        yield from forget_routes_and_grants(session, name)  # of an earlier invitation that nobody took
        yield from _grant(session, name, offered)

    with home(engine) as msdb:
        _change(msdb, partial(put_peer, peer=peer), engine, grant)
        own = msdb.single(own_certificate)
    stem = catalog.network.database_name or (engine.single(_database) if engine.is_postgres else Path(engine.url).stem)
    inviter = next(each for each in (stem, host, "inviter") if re.match(PEER_NAME, each) and each.casefold() != PUBLIC)
    broker = catalog.settings.broker_id
    return str(Invitation(name, inviter, address, broker, own, offered, wanted, ticket.certificate, ticket.private_key))


def admit(msdb: Engine, ticket: bytes, join: Join) -> None:
    """The inviter's half of a join."""
    catalog, now = msdb.single(Session.current)
    invited = next((peer for peer in catalog.all(Peer) if peer.certificate == ticket and peer.invitation), None)
    if invited is None:
        raise NotFound("the invitation has been used or withdrawn", 28034)
    terms = msgspec.json.decode(invited.invitation or "", type=Terms)
    if terms.expires_at <= now:
        raise NotFound("the invitation has expired", 28034)
    certificate = tls.der(tls.read_certificate(join.certificate))
    peer = Peer(invited.id, invited.name, certificate, join.address and check_address(join.address), join.broker)
    services = [service for service in join.services if _may_offer(peer.name, terms.remote_services, service)]

    def take(session: Session) -> Op[None]:
        if (yield from changes.begin(session)).get(Peer, invited.id) != invited:
            raise NotFound("the invitation has been used or withdrawn", 28034)
        yield from put_peer(session, peer)

    route = partial(_route, peer=peer.name, broker=join.broker, services=services)
    with _member(msdb, catalog, terms.database) as engine:
        _change(msdb, take, engine, route)


@contextmanager
def _member(msdb: Engine, catalog: Catalog, name: str | None) -> Iterator[Engine]:
    if name is None:
        yield msdb
        return
    engine = msdb.elsewhere(sites.around(msdb.url, None).url(catalog.need(Member, name, 911).place))
    try:
        yield engine
    finally:
        engine.close()


def join(engine: Engine, text: str, name: str | None, services: Iterable[str], address: str | None) -> str:
    invitation, offered = Invitation.read(text), _services(services)
    name = peer_name(invitation.inviter if name is None else name)
    for service in offered:
        if not _may_offer(invitation.name, invitation.remote_services, service):
            raise InvalidArgument(
                f"the invitation does not ask for a service {service!r}; have the inviter add --remote-service for it, "
                f"or name it {invitation.name + '/' + service!r}"
            )
    engine.single(lineage.need_original)
    catalog, _ = engine.single(Session.current)
    if invitation.broker == catalog.settings.broker_id:
        raise InvalidArgument("this database made that invitation, or is a copy of the one that did; join elsewhere")
    for service in invitation.services:
        if catalog.find(Service, service):
            raise AlreadyExists(
                f"the invitation offers {service!r}, and its route would take over this database's own service of "
                "that name; drop that service first"
            )
    ticket = tls.read_credential(credentials.for_joining(name), invitation.ticket, invitation.ticket_key)
    request = Join(b"", catalog.settings.broker_id, offered, address and check_address(address))
    certificate = tls.der(tls.read_certificate(invitation.certificate))
    joining = msgspec.json.encode(request).decode()
    peer = Peer(0, name, certificate, check_address(invitation.address), invitation.broker, joining=joining)

    def trust(session: Session) -> Op[None]:
        yield from put_peer(session, peer)
        yield from master_key.keep(session, ticket)

    def connect(session: Session) -> Op[None]:
        yield from _grant(session, peer.name, offered)
        yield from _route(session, peer.name, invitation.broker, invitation.services)

    with home(engine) as msdb:
        _change(msdb, trust, engine, connect)
        fault = redeem(msdb, name)
    if fault is not None and fault.number not in UNREACHABLE:
        revoke(engine, name)
        raise InvalidArgument(f"the invitation was not taken: {fault.cause}; ask for a new one", fault.number)
    return name


def redeem(msdb: Engine, name: str) -> Delay | None:
    """Trade a stored invitation for trust in our own certificate, or say why that failed."""
    peer = msdb.single(Session.current)[0].find(Peer, name)
    ticket = msdb.single(partial(master_key.kept, name=credentials.for_joining(name)))
    own = msdb.single(partial(master_key.kept, name=OWN))
    if peer is None or peer.joining is None or ticket is None or own is None:
        return None
    fault = _call(peer, ticket, replace(msgspec.json.decode(peer.joining, type=Join), certificate=own.certificate))
    # It may have been taken already, by us: in another process, or in one that died before it could note that.
    if fault is not None and fault.number in UNREACHABLE:
        return fault
    if fault is not None and (as_peer := _call(peer, own, None)) is not None:
        return as_peer if as_peer.number in UNREACHABLE else fault

    def finish(session: Session) -> Op[None]:
        catalog = yield from changes.begin(session)
        if catalog.get(Peer, peer.id) == peer:
            yield from credentials.forget(ticket.name)
            yield from changes.apply(session, catalog, [replace(peer, joining=None)])

    return msdb.single(finish)


def _call(peer: Peer, credential: Credential, request: Join | None) -> Delay | None:
    address, reader = peer.address or "", codec.Reader()
    refused = Delay(28034, "it has been used or withdrawn")
    context = tls.context(credential, [peer.certificate], is_server=False)
    try:
        with socket.create_connection(split(address), LOGIN_SECONDS) as raw, context.wrap_socket(raw) as stream:
            if stream.getpeercert(binary_form=True) != peer.certificate:
                return Delay(28035, f"{address} is not the node that made it")
            try:
                stream.sendall(codec.GREETING + (codec.encode(request) if request else b""))
                while data := stream.recv(4096):
                    for frame in reader.feed(data):
                        if isinstance(frame, Goodbye):
                            return Delay(frame.number, frame.reason)
                        return None if isinstance(frame, Ready) else refused
            except TimeoutError:
                raise
            except OSError:  # in TLS 1.3 a refusal of our certificate comes after the handshake
                return refused
    except (OSError, UnicodeError) as error:
        return failure(address, error)
    except codec.ProtocolError as error:
        return Delay(PROTOCOL_ERROR, str(error))
    return refused


def forget_routes_and_grants(session: Session, name: str) -> Op[None]:
    catalog = yield from changes.begin(session)
    routes = [route for route in catalog.all(Route) if route.address == PEER + name]
    if removed := [*routes, *(grant for grant in catalog.all(Grant) if grant.peer == name)]:
        yield from changes.apply(session, catalog, removed=removed)


def revoke(engine: Engine, name: str) -> None:
    def distrust(session: Session) -> Op[None]:
        catalog = yield from changes.begin(session)
        yield from changes.apply(session, catalog, removed=[catalog.need(Peer, name, 15151)])
        yield from credentials.forget(credentials.for_joining(name))
        yield from forget_routes_and_grants(session, name)

    with home(engine) as msdb:
        msdb.single(distrust)
        catalog, _ = msdb.single(Session.current)
        # Else the next peer of that name would inherit them.
        for member in catalog.all(Member):
            with _member(msdb, catalog, member.name) as database:
                database.single(partial(forget_routes_and_grants, name=name))
