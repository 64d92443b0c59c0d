"""Search time in one project on PostgreSQL as the rest of the store grows, through REST, with the stores side by side.

The project is written by the store itself, with the passages of scale.py. The other projects are copies of it, made in
SQL, each with ids and term hashes of its own. The projects' rows alternate, as if all had been written at once. Each
has an HNSW index. Those of the copies, which only the planner sees, have the cheapest settings.
"""

import argparse
import random
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import psycopg
from scale import QUERIES, fill, real_vectors, timed, writer

from afterword.model.memory import PERSON
from afterword.model.project import Project
from afterword.redaction.cleaning import clean
from afterword.store.open import open_postgres
from afterword.support.data_dir import DataDir

from cluster import cluster, wait_for_indexes
from harness import percentile, scratch, table

PROJECT = "searched"
# What differs in copy number `copy`, of which 0 is the project itself. The first column gives the rows' order.
NUMBER = "{0} * {{copies}} + copy"
ID = "CASE copy WHEN 0 THEN {0} ELSE {0} || copy END"
COPIES = {
    "projects": {"number": "number + copy", **{column: ID.format(column) for column in ("id", "name", "folder")}},
    "sessions": {"id": "id", "project": ID.format("project")},
    "events": {"number": NUMBER.format("number"), "project": ID.format("project")},
    "passages": {"number": NUMBER.format("number"), "project": "project + copy", "source": NUMBER.format("source")},
    "words": {
        "passage": NUMBER.format("passage"),
        "terms": "ARRAY(SELECT unnest(terms) # (copy::bigint * 1234567890123457))",
    },
    "embeddings": {"passage": NUMBER.format("passage"), "project": "project + copy"},
}


def opened(postgres, name):
    return closing(open_postgres(postgres.url(name), DataDir(postgres.data.parent), clean, mirrored=False))


def write_seed(postgres, texts, real):
    postgres.sql("CREATE DATABASE seed")
    with opened(postgres, "seed") as store, mock.patch("afterword.store.postgres.vectors.EXACT_LIMIT", len(texts)):
        store.commit([Project(PROJECT, PROJECT)], PERSON)
        fill(store, PROJECT, texts, 0, real)
        wait_for_indexes(store)


def multiply(run, name, changes, copies):
    sql = "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = %s AND indexdef NOT LIKE 'CREATE UNIQUE%%'"
    indexes = dict(run(sql, [name]).fetchall())
    columns = [column.name for column in run(f"SELECT * FROM {name} LIMIT 0").description]
    run(f"CREATE TEMP TABLE seed AS TABLE {name}; TRUNCATE {name}; {''.join(f'DROP INDEX {i};' for i in indexes)}")
    values = ", ".join(changes.get(column, column).format(copies=copies) for column in columns)
    # The series depends on the row only so that the seed stays the outer loop.
    run(f"""INSERT INTO {name} OVERRIDING SYSTEM VALUE SELECT {values}
            FROM (SELECT * FROM seed ORDER BY {next(iter(changes))}) AS seed,
            LATERAL generate_series(0, {copies - 1} + 0 * length({next(iter(changes))}::text)) AS copy""")
    run("; ".join(["DROP TABLE seed", *indexes.values()]))


def grow(postgres, name, copies):
    postgres.sql("CREATE DATABASE growing TEMPLATE seed")
    with psycopg.connect(postgres.url("growing"), autocommit=True) as connection:
        run = connection.execute
        run("SET search_path = afterword_index, afterword, public; SET maintenance_work_mem = '1GB'; SET jit = off")
        run("SET max_parallel_maintenance_workers = 0")
        space, project, width = run("SELECT space, project, vector_dims(embedding) FROM embeddings LIMIT 1").fetchone()
        for each, changes in COPIES.items():
            multiply(run, each, changes, copies)
        run(f"SELECT setval('row_numbers', (last_value + 1) * {copies}) FROM row_numbers")
        run(f"UPDATE progress SET done = (done + 1) * {copies}")
        for other in range(project + 1, project + copies):
            run(f"""CREATE INDEX nearest_{space}_{other} ON embeddings
                    USING hnsw ((embedding::halfvec({width})) halfvec_cosine_ops) WITH (m = 2, ef_construction = 4)
                    WHERE space = {space} AND project = {other}""")
        with opened(postgres, "growing") as store:
            store.vectors.index_if_large(space, project, width)
        run("VACUUM ANALYZE")
    postgres.sql(f"ALTER DATABASE growing RENAME TO {name}")
    postgres.sql("CHECKPOINT")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--project", type=int, default=20_000, help="passages in each project")
    parser.add_argument("--keep", type=Path, help="a folder for the databases; what is there is not made again")
    options = parser.parse_args()
    write, chance = writer(), random.Random(1)
    texts = write(options.project)
    with cluster(options.keep) as postgres, ExitStack() as servers:
        postgres.sql("DROP DATABASE IF EXISTS growing")
        made = {name for (name,) in postgres.sql("SELECT datname FROM pg_database")}
        if "seed" not in made:
            write_seed(postgres, texts, real_vectors(write))
        for size in options.sizes:
            if f"of{size}" not in made:
                grow(postgres, f"of{size}", size // options.project)
        places = {
            size: servers.enter_context(scratch(database_url=postgres.url(f"of{size}"), wiki_mirror="false"))
            for size in options.sizes
        }
        times, found = {size: [] for size in places}, dict.fromkeys(places, 0)
        # The first half warms the caches, with other queries.
        for turn, number in enumerate(chance.sample(range(len(texts)), 2 * QUERIES), -QUERIES):
            query = " ".join(chance.sample(texts[number].split(), 8))
            for size in chance.sample(options.sizes, len(places)):
                elapsed, reply = timed(places[size].rest, "POST", "/v1/search", project=PROJECT, query=query)
                assert reply["mode"] == "hybrid"
                if turn >= 0:
                    times[size].append(elapsed)
                    found[size] += str(number) in [result["id"] for result in reply["results"]]
        rows, least = [], percentile(times[options.sizes[0]], 50)
        for size, taken in times.items():
            sql = (
                """SELECT (SELECT count(*) FROM afterword_index.passages), pg_database_size(current_database()) / 1e9"""
            )
            [(passages, gigabytes)] = postgres.sql(sql, postgres.url(f"of{size}"))
            p50, p95 = percentile(taken, 50), percentile(taken, 95)
            rows.append(
                [f"{passages:,}", float(gigabytes), p50, p95, f"{p50 / least:.2f}", found[size] / QUERIES * 100]
            )
    table(["Passages in the store", "GB", "p50 ms", "p95 ms", "p50 ÷ the first", "Source in top 10, %"], rows)


if __name__ == "__main__":
    main()
