"""The store's format: numbered migrations, of which a database has had `user_version`."""

import sqlite3

APPLICATION_ID = int.from_bytes(b"ELMc")

# A released migration never changes. Add the next one below it.
MIGRATIONS = (
    """
    CREATE TABLE remembered (key TEXT PRIMARY KEY, value TEXT NOT NULL);

    CREATE TABLE tasks (
        name TEXT PRIMARY KEY,
        recipe TEXT NOT NULL,
        sensitivity REAL NOT NULL,
        revision INTEGER NOT NULL,
        -- What was chosen by held-out loss, and at which revision.
        settings TEXT,
        chosen_at INTEGER NOT NULL DEFAULT 0,
        -- The arrays of fitted features, as safetensors.
        fitted BLOB
    );

    -- The original bytes, once for all the examples that are cut from them.
    CREATE TABLE pictures (digest TEXT NOT NULL UNIQUE, data BLOB NOT NULL);

    CREATE TABLE examples (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        id TEXT NOT NULL,
        label TEXT NOT NULL,
        picture TEXT NOT NULL REFERENCES pictures (digest),
        region TEXT,
        -- A hash of the picture and the region.
        crop TEXT NOT NULL,
        "group" TEXT,
        origin TEXT NOT NULL,
        time REAL NOT NULL,
        -- A tiny grey copy, to find near-identical pictures by.
        sketch BLOB NOT NULL,
        UNIQUE (task, id)
    );
    CREATE INDEX examples_by_task ON examples (task, number);
    CREATE INDEX examples_by_picture ON examples (picture);
    CREATE INDEX examples_by_crop ON examples (crop);

    -- The feature cache. Anything here can be worked out again from the pictures.
    CREATE TABLE blocks (
        crop TEXT NOT NULL,
        name TEXT NOT NULL,
        version TEXT NOT NULL,
        checksum INTEGER NOT NULL,
        data BLOB NOT NULL,
        UNIQUE (crop, name)
    );

    -- Labels that an example once had, so that a replayed message cannot bring them back.
    CREATE TABLE overruled (
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        id TEXT NOT NULL,
        label TEXT NOT NULL,
        PRIMARY KEY (task, id, label)
    ) WITHOUT ROWID;

    CREATE TRIGGER drop_what_no_example_uses AFTER DELETE ON examples BEGIN
        DELETE FROM blocks WHERE crop = old.crop
            AND NOT EXISTS (SELECT 1 FROM examples WHERE crop = old.crop);
        DELETE FROM pictures WHERE digest = old.picture
            AND NOT EXISTS (SELECT 1 FROM examples WHERE picture = old.picture);
    END;

    -- Both in JSON: what was asked for, and what the watch has found out.
    CREATE TABLE watches (name TEXT PRIMARY KEY, definition TEXT NOT NULL, memory TEXT NOT NULL);

    CREATE TABLE review_pictures (digest TEXT NOT NULL UNIQUE, data BLOB NOT NULL);

    -- Watched frames that wait for a label, with the task's guess at the time.
    CREATE TABLE review (
        region TEXT,
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        id TEXT NOT NULL,
        watch TEXT NOT NULL REFERENCES watches ON DELETE CASCADE,
        picture TEXT NOT NULL REFERENCES review_pictures (digest),
        "group" TEXT NOT NULL,
        time REAL NOT NULL,
        sketch BLOB NOT NULL,
        label TEXT NOT NULL,
        confidence REAL NOT NULL,
        verdict TEXT NOT NULL,
        size INTEGER NOT NULL,
        UNIQUE (task, id)
    );

    CREATE TRIGGER drop_what_no_review_uses AFTER DELETE ON review BEGIN
        DELETE FROM review_pictures WHERE digest = old.picture
            AND NOT EXISTS (SELECT 1 FROM review WHERE picture = old.picture);
    END;
    """,
    """
    -- `TaskOptions`, in JSON.
    ALTER TABLE tasks ADD COLUMN options TEXT NOT NULL DEFAULT '{}';

    CREATE TABLE history_pictures (digest TEXT NOT NULL UNIQUE, data BLOB NOT NULL);

    -- The watches' events. A watch can have some before its task exists.
    CREATE TABLE history (
        id INTEGER PRIMARY KEY,
        watch TEXT NOT NULL REFERENCES watches ON DELETE CASCADE,
        task TEXT NOT NULL,
        time REAL NOT NULL,
        cause TEXT NOT NULL,
        state TEXT NOT NULL,
        -- `Details`, in JSON.
        details TEXT NOT NULL,
        picture TEXT REFERENCES history_pictures (digest),
        crop TEXT,
        -- The bytes that it is charged against `history_mb`.
        row_size INTEGER NOT NULL,
        picture_size INTEGER NOT NULL
    );
    CREATE INDEX history_by_watch ON history (watch);
    CREATE INDEX history_by_picture ON history (picture) WHERE picture IS NOT NULL;

    CREATE TRIGGER drop_what_no_event_uses AFTER DELETE ON history BEGIN
        DELETE FROM history_pictures WHERE digest = old.picture
            AND NOT EXISTS (SELECT 1 FROM history WHERE picture = old.picture);
    END;

    -- For each source, in JSON: where its camera points, and a few small grey frames to tell by.
    CREATE TABLE alignments (source TEXT PRIMARY KEY, alignment TEXT NOT NULL);
    -- Its label was marked as right.
    ALTER TABLE examples ADD COLUMN confirmed INTEGER NOT NULL DEFAULT 0;

    -- What can be undone. A watch, and so its change, may name a task that does not exist.
    CREATE TABLE changes (
        number INTEGER PRIMARY KEY,
        task TEXT NOT NULL,
        id TEXT NOT NULL,
        time REAL NOT NULL,
        undone INTEGER NOT NULL DEFAULT 0,
        UNIQUE (task, id)
    );

    CREATE TABLE change_pictures (digest TEXT NOT NULL UNIQUE, data BLOB NOT NULL);

    -- One thing that a change touched, and in JSON its state before and after.
    CREATE TABLE change_steps (
        change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
        subject TEXT NOT NULL,
        key TEXT NOT NULL,
        was TEXT NOT NULL,
        now TEXT NOT NULL,
        picture TEXT REFERENCES change_pictures (digest) ON DELETE SET NULL,
        UNIQUE (change, subject, key)
    );
    CREATE INDEX change_steps_by_picture ON change_steps (picture) WHERE picture NOT NULL;

    CREATE TRIGGER drop_what_no_change_uses AFTER DELETE ON change_steps BEGIN
        DELETE FROM change_pictures WHERE digest = old.picture
            AND NOT EXISTS (SELECT 1 FROM change_steps WHERE picture = old.picture);
    END;

    -- Other devices' examples. Their features are in `blocks`, under the crop `pool:NUMBER`.
    CREATE TABLE pool_examples (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        owner TEXT NOT NULL,
        -- What the owner's index calls it.
        digest TEXT NOT NULL,
        id TEXT NOT NULL,
        -- Its crop, at the owner.
        key TEXT NOT NULL,
        label TEXT NOT NULL,
        "group" TEXT NOT NULL,
        -- 0 if the task has the same example already.
        counts INTEGER NOT NULL,
        UNIQUE (task, owner, digest)
    );
    CREATE INDEX pool_examples_by_id ON pool_examples (task, id, key);

    CREATE TRIGGER drop_features_of_pool_example AFTER DELETE ON pool_examples BEGIN
        DELETE FROM blocks WHERE crop = 'pool:' || old.number;
    END;

    -- The latest index that was heard of each owner, so that no older one is believed.
    CREATE TABLE pool_owners (
        pool TEXT NOT NULL,
        owner TEXT NOT NULL,
        serial INTEGER NOT NULL,
        dropped INTEGER NOT NULL,
        PRIMARY KEY (pool, owner)
    );
    """,
)


def migrate(connection: sqlite3.Connection, version: int, to: int | None = None) -> None:
    """Bring a database up from `version`. Each step happens whole or not at all."""
    for number, script in enumerate(MIGRATIONS[version:to], version + 1):
        connection.executescript(
            f"BEGIN; {script} PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {number}; COMMIT;"
        )
