"""The store's SQL tables, and the migrations between its format versions."""

import sqlite3

FORMAT_VERSION = 6

# The condition for the `statements` in which formats 4 and 5 kept what git had found. A text that
# says "This reverts commit" has the rule `git-revert` too, but gives no state.
FOUND_BY_GIT = "rule LIKE 'git-%' AND (rule != 'git-revert' OR (target = item AND state NOT NULL))"

# MIGRATIONS[n] takes a store from version n to n + 1. An empty file is version 0.
# Records and rows are stored as JSON, so a new field or table of rows needs no migration.
MIGRATIONS = [
    """
    CREATE TABLE items (
        id TEXT PRIMARY KEY COLLATE NOCASE,
        kind TEXT NOT NULL,
        repo TEXT NOT NULL COLLATE NOCASE,
        number INTEGER NOT NULL,
        state TEXT,
        created_at TEXT,
        closed_at TEXT,
        fetched_at TEXT,
        source TEXT NOT NULL,
        role INTEGER NOT NULL,     -- items.Role
        run INTEGER NOT NULL,      -- the run that last read it
        flawed INTEGER NOT NULL,   -- it has a gap that a retry may fill
        stale INTEGER NOT NULL,    -- something suggests that it has changed
        updated_at TEXT,           -- GitHub's update time when it was read, if known
        timeline_count INTEGER,    -- the API's count of its timeline items, likewise
        digest BLOB NOT NULL,
        record BLOB NOT NULL
    );
    CREATE INDEX items_in_order ON items (kind, repo, number, id);
    -- Each column is the item's lines of that table, deflated.
    CREATE TABLE rows (
        item TEXT PRIMARY KEY COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        events BLOB NOT NULL,
        links BLOB NOT NULL,
        meta BLOB NOT NULL
    );
    CREATE TABLE timeline_commits (
        item TEXT NOT NULL COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        id TEXT NOT NULL COLLATE NOCASE,
        record BLOB NOT NULL,
        PRIMARY KEY (item, id)
    );
    CREATE INDEX timeline_commits_by_id ON timeline_commits (id, item);
    -- Relations as one page states them, before pages are joined.
    CREATE TABLE statements (
        item TEXT NOT NULL COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        source TEXT NOT NULL COLLATE NOCASE,
        relation TEXT NOT NULL,
        target TEXT NOT NULL COLLATE NOCASE,
        branch TEXT,
        confidence TEXT NOT NULL,
        state TEXT,                -- of the source, where a cross-reference shows it
        url TEXT NOT NULL,
        text TEXT NOT NULL,
        rule TEXT NOT NULL
    );
    CREATE INDEX statements_by_item ON statements (item);
    CREATE INDEX statements_with_state ON statements (source) WHERE state IS NOT NULL;
    -- What a page links to. `follow` is the value of `-a follow` that follows the link.
    CREATE TABLE leads (
        item TEXT NOT NULL COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        target TEXT NOT NULL COLLATE NOCASE,
        follow TEXT NOT NULL,
        PRIMARY KEY (item, target, follow)
    ) WITHOUT ROWID;
    -- Why an id has no page: it is gone, private, moved, or of another kind.
    CREATE TABLE answers (
        id TEXT PRIMARY KEY COLLATE NOCASE,
        repo TEXT NOT NULL COLLATE NOCASE,
        number INTEGER NOT NULL,
        cause TEXT NOT NULL,
        url TEXT NOT NULL,
        moved_to TEXT COLLATE NOCASE,
        run INTEGER NOT NULL
    );
    CREATE TABLE failures (
        id TEXT PRIMARY KEY COLLATE NOCASE,
        url TEXT NOT NULL,
        cause TEXT NOT NULL,
        detail TEXT NOT NULL,
        run INTEGER NOT NULL
    );
    CREATE TABLE changes (
        run INTEGER NOT NULL,
        id TEXT NOT NULL COLLATE NOCASE,
        change TEXT NOT NULL,
        PRIMARY KEY (run, id)
    ) WITHOUT ROWID;
    CREATE TABLE runs (id INTEGER PRIMARY KEY, report BLOB NOT NULL);
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    """,
    """
    ALTER TABLE answers RENAME TO absences;
    ALTER TABLE leads RENAME TO outlinks;
    CREATE INDEX absences_in_order ON absences (repo, number, cause);
    CREATE INDEX outlinks_by_target ON outlinks (target);

    ALTER TABLE items ADD parser_version INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE items ADD complete INTEGER NOT NULL DEFAULT 0;
    -- A pipeline dropped it, and the row holds only what the plan needs to know.
    ALTER TABLE items ADD dropped INTEGER NOT NULL DEFAULT 0;
    UPDATE items SET complete = json_extract(CAST(record AS TEXT), '$.complete');
    -- Counting and selecting read this index alone, and none of the large records.
    DROP INDEX items_in_order;
    CREATE INDEX items_in_order
        ON items (kind, repo, number, id, role, state, created_at, complete, parser_version);
    CREATE INDEX commits_by_sha ON items (substr(id, instr(id, '@') + 1)) WHERE kind = 'commit';

    CREATE TABLE gaps (
        item TEXT NOT NULL COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        part TEXT NOT NULL,
        cause TEXT NOT NULL,
        count INTEGER NOT NULL,
        PRIMARY KEY (item, part, cause)
    ) WITHOUT ROWID;
    INSERT INTO gaps
        SELECT items.id, json_extract(value, '$.part'), json_extract(value, '$.cause'), count(*)
        FROM items, json_each(CAST(record AS TEXT), '$.gaps') GROUP BY 1, 2, 3;

    -- An item's JSON lines in one table of rows, deflated.
    CREATE TABLE page_rows (
        item TEXT NOT NULL COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        name TEXT NOT NULL,
        lines BLOB NOT NULL,
        PRIMARY KEY (item, name)
    );
    INSERT INTO page_rows
        SELECT item, 'events', events FROM rows
        UNION ALL SELECT item, 'links', links FROM rows
        UNION ALL SELECT item, 'meta', meta FROM rows;
    DROP TABLE rows;

    -- `record` is the relation as JSON, with one piece of evidence. The columns are for searching.
    ALTER TABLE statements RENAME TO old_statements;
    CREATE TABLE statements (
        item TEXT NOT NULL COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        source TEXT NOT NULL COLLATE NOCASE,
        relation TEXT NOT NULL,
        target TEXT NOT NULL COLLATE NOCASE,
        state TEXT,
        rule TEXT NOT NULL,
        record TEXT NOT NULL
    );
    INSERT INTO statements
        SELECT item, source, relation, target, state, rule, json_object(
            'source', source, 'relation', relation, 'target', target, 'branch', branch,
            'confidence', confidence, 'state', state,
            'evidence', json_array(json_object('url', url, 'text', text, 'rule', rule)))
        FROM old_statements ORDER BY rowid;
    DROP TABLE old_statements;
    CREATE INDEX statements_by_item ON statements (item);
    CREATE INDEX statements_with_state ON statements (source) WHERE state IS NOT NULL;
    CREATE INDEX statements_of_changes ON statements (source)
        WHERE relation IN ('backport_of', 'reverts');
    CREATE INDEX statements_by_target_sha ON statements (substr(target, instr(target, '@') + 1))
        WHERE relation IN ('merged_as', 'has_commit');
    CREATE INDEX statements_by_source_sha ON statements (substr(source, instr(source, '@') + 1))
        WHERE rule = 'commit-reference';

    -- The statements of all pages, joined into one row for each edge.
    CREATE TABLE relations (
        source TEXT NOT NULL COLLATE NOCASE,
        relation TEXT NOT NULL,
        target TEXT NOT NULL COLLATE NOCASE,
        record BLOB NOT NULL,
        PRIMARY KEY (source, relation, target)
    );
    CREATE INDEX relations_by_target ON relations (target);

    -- These two facts say that the joined relations and the table files are up to date.
    CREATE TRIGGER item_added AFTER INSERT ON items WHEN new.role > 0
        BEGIN DELETE FROM facts WHERE name IN ('joined_by', 'table_files'); END;
    CREATE TRIGGER item_removed AFTER DELETE ON items WHEN old.role > 0
        BEGIN DELETE FROM facts WHERE name IN ('joined_by', 'table_files'); END;
    CREATE TRIGGER role_changed AFTER UPDATE OF role ON items WHEN old.role != new.role
        BEGIN DELETE FROM facts WHERE name IN ('joined_by', 'table_files'); END;
    """,
    """
    -- 0 until a check has shown that the repository was still there when the page was not.
    ALTER TABLE absences ADD confirmed INTEGER NOT NULL DEFAULT 1;
    -- In how many runs it was found absent. 0 if that was only inferred from a list.
    ALTER TABLE absences ADD times INTEGER NOT NULL DEFAULT 1;
    CREATE INDEX absences_to_confirm ON absences (id) WHERE NOT confirmed;
    CREATE INDEX items_only_seen ON items (id) WHERE role = 0;
    CREATE INDEX gaps_by_kind ON gaps (part, cause);
    """,
    """
    -- The clone's commits, parents first. Its branches and tags are the fact `graph_refs`.
    CREATE TABLE graph (place INTEGER PRIMARY KEY, record BLOB NOT NULL);
    """,
    """
    -- SQL cannot work out the new columns, so the next crawl with git saves the graph again.
    DROP TABLE graph;
    DELETE FROM facts WHERE name IN ('graph_refs', 'graph_parts');
    CREATE TABLE graph (
        place INTEGER PRIMARY KEY,
        sha TEXT NOT NULL UNIQUE,
        pull INTEGER,
        reach INTEGER NOT NULL,
        record BLOB NOT NULL
    );
    CREATE INDEX graph_by_pull ON graph (pull) WHERE pull IS NOT NULL;
    -- The branches and tags that reach a commit, as bits in hexadecimal. Many commits share a row.
    CREATE TABLE graph_reach (id INTEGER PRIMARY KEY, branches TEXT NOT NULL, tags TEXT NOT NULL);
    -- The commit at `place` copies or reverts the one that is `named`.
    CREATE TABLE graph_mentions (
        named TEXT NOT NULL, place INTEGER NOT NULL, PRIMARY KEY (named, place)
    ) WITHOUT ROWID;
    -- Finds pull requests and relations by a commit. It is filled together with `relations`.
    CREATE TABLE commit_uses (
        sha TEXT NOT NULL, use TEXT NOT NULL, item TEXT NOT NULL, PRIMARY KEY (sha, use, item)
    ) WITHOUT ROWID;
    """,
    """
    -- What a list last said of one of the repository's own pull requests: that it was unchanged at
    -- that time, or that it was updated then and has not been read since.
    CREATE TABLE checks (
        number INTEGER PRIMARY KEY,
        at TEXT NOT NULL,
        run INTEGER NOT NULL,
        has_changed INTEGER NOT NULL
    );
    CREATE INDEX checks_that_failed ON checks (run, number) WHERE has_changed;
    DELETE FROM facts WHERE name = 'git_fingerprint';

    -- Each record as it was when last compared. A name in another case is another id to a loader.
    CREATE TABLE digests (
        id TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        url TEXT NOT NULL,
        rows BLOB NOT NULL,        -- of all its rows, fetch times aside
        basics BLOB NOT NULL,      -- of what every parser version reads
        page BLOB,                 -- items.digest; null for a commit that only a timeline shows
        parser_version INTEGER NOT NULL,
        is_gone INTEGER NOT NULL,
        left_at TEXT               -- when it left the tables
    ) WITHOUT ROWID;
    CREATE TRIGGER tables_outdated AFTER DELETE ON facts
        WHEN old.name IN ('joined_by', 'table_files')
        BEGIN DELETE FROM facts WHERE name = 'compared_by'; END;

    -- The hashes of the lines that a commit changes, or that a range `OLD..NEW` does.
    CREATE TABLE patches (name TEXT PRIMARY KEY, record BLOB NOT NULL);
    -- Finds commits by what they name, by their subjects, and by their patches.
    CREATE TABLE graph_keys (key TEXT NOT NULL, sha TEXT NOT NULL, PRIMARY KEY (key, sha))
        WITHOUT ROWID;
    INSERT OR IGNORE INTO graph_keys
        SELECT '@' || substr(named, 1, 7), sha FROM graph_mentions JOIN graph USING (place);
    DROP TABLE graph_mentions;
    -- A commit's lists of what it copies and reverts become one list of claims.
    UPDATE graph SET record = CAST(json_insert(
        json_remove(CAST(record AS TEXT), '$[6]', '$[5]'),
        '$[#]', (SELECT json_group_array(json_array(relation, value, rule)) FROM (
            SELECT 'backport_of' AS relation, value, 'cherry-pick' AS rule
            FROM json_each(CAST(record AS TEXT), '$[5]')
            UNION ALL
            SELECT 'reverts', value, 'revert' FROM json_each(CAST(record AS TEXT), '$[6]'))),
        '$[#]', '', '$[#]', '', '$[#]', json('false'), '$[#]', place) AS BLOB);
    DELETE FROM facts WHERE name IN ('graph_parts', 'joined_by');

    -- The remaining tables are filled together with `relations`.
    DROP TABLE commit_uses;
    -- The pull request that each commit of the graph is the landing of.
    CREATE TABLE owners (sha TEXT PRIMARY KEY, item TEXT NOT NULL COLLATE NOCASE) WITHOUT ROWID;
    CREATE INDEX owners_by_item ON owners (item);
    -- The backports, reverts and relands that pages state, before their fate is known.
    CREATE TABLE claims (
        source TEXT NOT NULL COLLATE NOCASE,
        target TEXT NOT NULL COLLATE NOCASE,
        record BLOB NOT NULL
    );
    CREATE INDEX claims_by_source ON claims (source);
    CREATE INDEX claims_by_target ON claims (target);
    -- Each branch that pages name, and when the first and last pull requests into it were opened.
    CREATE TABLE branches (name TEXT PRIMARY KEY, is_trunk INTEGER, first_at TEXT, last_at TEXT);
    -- The open and merged pull requests. `head` is null unless it is another of those branches.
    CREATE TABLE branch_merges (head TEXT, item TEXT, base TEXT, merged_at TEXT);
    CREATE INDEX branch_merges_by_head ON branch_merges (head);
    CREATE INDEX branch_merges_by_base ON branch_merges (base, merged_at);
    """,
]


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection) -> None:
    """Bring the store to today's format. Each step is one transaction, so a kill does no harm."""
    version = version_of(db)
    for step, script in enumerate(MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN; {script}; PRAGMA user_version = {step}; COMMIT;")
