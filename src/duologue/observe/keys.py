"""Certificates that expire soon, and a master key that a node or this process cannot open."""

from collections.abc import Iterator
from itertools import groupby

from duologue.api.engine import Engine
from duologue.core.catalog import Catalog
from duologue.core.message import moment
from duologue.core.security import master_key
from duologue.core.session import Session
from duologue.errors import KeyUnavailable
from duologue.observe.findings import Finding, Severity, Step
from duologue.observe.remedies import Target
from duologue.observe.wording import counted
from duologue.store import credentials, reports, sites
from duologue.store.objects import Certificate, MasterKey, Peer
lazy from duologue.core.security import x509

WARNING_SECONDS = 30 * 86400
_IF_LOST = "If every key file and password is lost, see `duologue security reset --help`."


def check(engine: Engine) -> list[Finding]:
    """The broker's own, and those of its instance's msdb, which has the transport's."""
    catalog, now = engine.single(Session.current)
    found = _in_database(engine, catalog, now, Target.of(engine))
    if (msdb := catalog.network.msdb) is not None:
        home = engine.elsewhere(sites.around(engine.url, msdb).url(msdb))
        try:
            found += _in_database(home, *home.single(Session.current), Target.of(home, sites.MSDB))
        finally:
            home.close()
    return found


def _in_database(engine: Engine, catalog: Catalog, now: float, here: Target) -> list[Finding]:
    found = list(_of_dialogs(catalog, now, here))
    if catalog.get(MasterKey, 1) is None:
        return found
    found += _of_transport(engine, catalog, now, here)
    return found + list(_locked(engine, here))


def _locked(engine: Engine, here: Target) -> Iterator[Finding]:
    unlock = here.run("security unlock")
    for host, fault in (faults := engine.single(lambda _: reports.key_faults())):
        cause = f"The node on {host} reaches no peer. {fault}."
        advice = f"Or give the password to the command, on that host and as the node's user. {_IF_LOST}"
        yield Finding("master-key-locked", Severity.ERROR, Step.SENT, cause, unlock, advice, at=here.at)
    try:
        engine.single(master_key.check)
    except KeyUnavailable as error:
        if not faults:
            advice = "That matters only where a node runs, or where keys are made."
            yield Finding("master-key-locked", Severity.INFO, None, f"{error}.", unlock, advice, at=here.at)


def _expiry(
    what: str, at: float, now: float, remedy: str, advice: str, here: Target, peer: str | None = None
) -> Iterator[Finding]:
    day = f"{moment(at):%Y-%m-%d}"
    if at <= now:
        cause = f"{what} expired on {day}."
        yield Finding("certificate-expired", Severity.ERROR, None, cause, remedy, advice, peer=peer, at=here.at)
    elif at <= now + WARNING_SECONDS:
        cause = f"{what} expires in {counted(round((at - now) / 86400), 'day')}, on {day}."
        yield Finding("certificate-expiring", Severity.WARNING, None, cause, remedy, advice, peer=peer, at=here.at)


def _holder(row: Certificate) -> tuple[str, bool]:
    return row.owner, row.private_key is not None


def _of_dialogs(catalog: Catalog, now: float, here: Target) -> Iterator[Finding]:
    """A certificate that has an active successor is no trouble."""
    for (user, is_own), rows in groupby(sorted(catalog.all(Certificate), key=_holder), _holder):
        row = max(rows, key=lambda each: (each.is_active, each.expires_at))
        name = f"{user}-{moment(now):%Y%m%d}"
        if is_own:
            remedy = here.run("security create", name, user=user, inactive=True)
            advice = "Export it, import it on each side that has the old one, and then activate it."
        else:
            remedy = here.run("security import", name, "FILE", user=user)
            advice = "FILE is a new certificate, which its owner makes and exports."
        yield from _expiry(f"The certificate {row.name!r} of user {user!r}", row.expires_at, now, remedy, advice, here)


def _of_transport(engine: Engine, catalog: Catalog, now: float, here: Target) -> Iterator[Finding]:
    def end(certificate: bytes) -> float:
        return x509.stored_certificate(certificate).not_valid_after_utc.timestamp()

    peers = [peer for peer in catalog.all(Peer) if peer.invitation is None]
    if peers and (own := engine.single(lambda _: credentials.find(credentials.OWN))):
        advice = "Give what it prints to `duologue peer alter --certificate` on each peer."
        yield from _expiry(
            "The transport certificate", end(own.certificate), now, here.run("security renew"), advice, here
        )
    for peer in peers:
        what = f"The transport certificate of peer {peer.name!r}"
        remedy = here.run("peer alter", peer.name, certificate="FILE")
        advice = "FILE is what `duologue security renew` prints there."
        yield from _expiry(what, end(peer.certificate), now, remedy, advice, here, peer.name)
