"""Load the changes that nightly jobs left in an S3 bucket into a DuckDB database.

The feeds are named TIME/OWNER/NAME/TABLE.jsonl, as in docs/guides/operating.md. Each such folder
is one delivery. The steps are those in docs/reference/feeds.md, and need boto3 and duckdb.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import boto3
import duckdb

from prcrawl.export.study import STUDY_TABLES, columns_of

TYPES = {
    "time": "TIMESTAMPTZ",
    "boolean": "BOOLEAN",
    "integer": "BIGINT",
    "float": "DOUBLE",
    "text": "VARCHAR",
    "nested": "JSON",
}
RECORDS = ("pulls", "issues", "commits")
# What a delivery must have. One from before an upgrade may lack a later table.
REQUIRED = {
    *RECORDS,
    *("events", "files", "landings", "links", "meta", "relations"),
    *("pull_metrics", "repositories", "reviews"),
}


def types_of(table):
    return {column.name: TYPES[column.kind] for column in columns_of(STUDY_TABLES[table])}


def create_tables(db):
    """Make the tables, or add the columns of a later release. `crawl` says whose row it is."""
    db.execute("CREATE TABLE IF NOT EXISTS deliveries (folder VARCHAR PRIMARY KEY)")
    for table in STUDY_TABLES:
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} (crawl VARCHAR)")
        for name, type_ in types_of(table).items():
            db.execute(f'ALTER TABLE {table} ADD COLUMN IF NOT EXISTS "{name}" {type_}')


def list_deliveries(s3, bucket, prefix):
    """Return each folder's tables, oldest folder first."""
    tables = defaultdict(set)
    for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
        for entry in page.get("Contents", ()):
            folder, _, name = entry["Key"].rpartition("/")
            if name.endswith(".jsonl"):
                tables[folder].add(name.removesuffix(".jsonl"))
    return dict(sorted(tables.items()))


def read_delivery(db, s3, bucket, folder, tables):
    """Put each feed's rows in a temporary table, such as `new_pulls`."""
    with TemporaryDirectory() as scratch:
        for table in STUDY_TABLES:
            path = Path(scratch, f"{table}.jsonl")
            path.touch()
            if table in tables:
                s3.download_file(bucket, f"{folder}/{path.name}", str(path))
            db.execute(
                f"""CREATE OR REPLACE TEMP TABLE new_{table} AS
                    FROM read_json(?, format = 'newline_delimited', columns = ?)""",
                [str(path), types_of(table)],
            )


def apply_delivery(db, crawl):
    """Replace the rows of each record that changed, and return how many records did."""
    ids = " UNION ".join(f"SELECT lower(id) FROM new_{table}" for table in RECORDS)
    held = " UNION ".join(f"SELECT lower(id) FROM {table} WHERE crawl = $1" for table in RECORDS)
    [changed] = db.execute(f"SELECT count(*) FROM ({ids})").fetchone()
    for table in STUDY_TABLES if changed else ["repositories"]:
        if table == "repositories":
            outdated = "true"
        elif table == "relations":
            outdated = f"""lower(source) IN ({ids}) OR lower(target) IN ({ids})
                           OR (lower(source) NOT IN ({held}) AND lower(target) NOT IN ({held}))"""
        elif "item" in types_of(table) and table not in RECORDS:
            outdated = f"lower(item) IN ({ids})"
        else:
            outdated = f"lower(id) IN ({ids})"
        db.execute(f"DELETE FROM {table} WHERE crawl = $1 AND ({outdated})", [crawl])
        kept = "gone_at IS NULL OR fetched_at IS NOT NULL" if table in RECORDS else "true"
        rows = f"SELECT $1 AS crawl, * FROM new_{table} WHERE {kept}"
        db.execute(f"INSERT INTO {table} BY NAME {rows}", [crawl])
    return changed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="what precedes the time in the feeds' name: s3://BUCKET/FOLDER")
    parser.add_argument("database", help="the DuckDB file, which is made if need be")
    opts = parser.parse_args()
    url = urlsplit(opts.url)
    if url.scheme != "s3" or not url.netloc:
        parser.error("the URL must be s3://BUCKET/FOLDER")
    s3 = boto3.client("s3")
    deliveries = list_deliveries(s3, url.netloc, f"{url.path.rstrip('/')}/".lstrip("/"))
    if not deliveries:
        parser.exit(1, f"{opts.url} holds no feeds\n")
    with duckdb.connect(opts.database) as db:
        create_tables(db)
        loaded = {folder for (folder,) in db.execute("FROM deliveries").fetchall()}
        # For each crawl whose newest folder lacks a table, that folder.
        partial = {}
        for folder, tables in deliveries.items():
            crawl = "/".join(folder.lower().split("/")[-2:])
            # If an upload failed, the next good job delivers the same changes again.
            if not tables >= REQUIRED:
                partial[crawl] = folder
                continue
            partial.pop(crawl, None)
            if folder in loaded:
                continue
            read_delivery(db, s3, url.netloc, folder, tables)
            db.begin()
            changed = apply_delivery(db, crawl)
            db.execute("INSERT INTO deliveries VALUES (?)", [folder])
            db.commit()
            print(f"{folder}: {changed:,} changed")
    if partial:
        folders = ", ".join(partial.values())
        parser.exit(1, f"Left out for lack of a table: {folders}. Load again after the next job.\n")


if __name__ == "__main__":
    main()
