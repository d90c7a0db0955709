"""What a newcomer writes by mistake is pointed out."""

import asyncio
import gc

import pytest

import duologue
import duologue.aio

UNDONE = "never committed"


@pytest.fixture
def undone(caplog):
    """Counts the warnings about this test's transactions, and not those that an earlier one left as garbage."""

    def count():
        gc.collect()
        return caplog.text.count(UNDONE)

    gc.collect()
    caplog.clear()
    return count


def test_a_transaction_that_is_never_ended_says_so(broker, undone):
    broker.create_service("work")
    broker.transaction()
    for end in ("commit", "rollback"):
        tx = broker.transaction()
        tx.post("work", end)
        getattr(tx, end)()
    del tx
    assert undone() == 0
    broker.transaction().post("work", "forgotten")
    assert undone() == 1
    assert [message.text for message in broker.peek("work")] == ["commit"]


@pytest.mark.parametrize("kind", [duologue.Broker, duologue.aio.Broker])
def test_a_bare_decorator_is_asked_for_its_queue(sqlite_url, kind):
    with pytest.raises(duologue.InvalidArgument, match="needs the name of its queue"):
        kind(sqlite_url).handler(asyncio.sleep)


def test_a_handler_may_be_annotated_with_names_that_only_a_type_checker_imports(broker):
    seen = []

    @broker.handler("work")
    def handle(tx: Transaction, message: Message):  # noqa: F821
        seen.append(message.text)

    broker.post("work", "done")
    broker.run(until_idle=True)
    assert seen == ["done"]
