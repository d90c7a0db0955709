"""The views from which scripts read how many rows a table or queue has."""

from collections.abc import Iterator

from duologue.store.effects import Sql
from duologue.tsql.access import visibility
from duologue.tsql.storage.host import host_name
from duologue.tsql.storage.objects import Table
from duologue.tsql.storage.rows import Scan
from duologue.tsql.views import objects
from duologue.tsql.views.registry import Look, Record, view


@view("internal_tables", f"{objects.OBJECT_COLUMNS} internal_type:tinyint internal_type_desc parent_id")
def _internal_tables(look: Look) -> Iterator[Record]:
    for each in objects.everything(look):
        if each["type"] == "IT":
            yield {
                **each,
                "internal_type": 201,
                "internal_type_desc": "QUEUE_MESSAGES",
                "parent_id": each["parent_object_id"],
            }


@view("partitions", "object_id index_id partition_number:int rows:bigint")
@view("dm_db_partition_stats", "object_id index_id partition_number:int row_count:bigint")
def _partitions(look: Look) -> Iterator[Record]:
    wanted = look.scan.equal(0)
    for each in objects.everything(look):
        if wanted not in (None, each["object_id"]):
            continue
        if each["type"] == "IT":
            [found] = look.fetch("queue_messages", ["count(*)"], {"queue_id": each["parent_object_id"]})
            count, indexes = found["count(*)"], [1, 2]
        elif each["type"] == "S" and visibility.shows_state(look.session, look.database):
            [found] = look.fetch(objects.BASE_TABLES[each["name"]], ["count(*)"])
            count, indexes = found["count(*)"], [1]
        elif each["type"] == "U":
            table: Table = each["entry"]
            text = f"SELECT count(*) FROM {host_name(table, look.database.is_postgres)}"
            work, rows = look.session.work, look.temporaries.get(table.id)
            count = len(rows.scan(work, Scan())) if rows else work.fetch(look.database, Sql(text))[0][0]
            indexes = [0] * (not table.clustering) + [n for n, _ in objects.numbered_indexes(table)]
        else:
            continue
        for id in indexes:
            yield {
                "object_id": each["object_id"],
                "index_id": id,
                "partition_number": 1,
                "rows": count,
                "row_count": count,
            }
