"""Every format of the watcher's database, as a script that makes it from the one before."""

_FORMAT_1 = """
CREATE TABLE IF NOT EXISTS seen (
    folder BLOB, key BLOB, owner TEXT, role TEXT, identity BLOB, is_guess INTEGER,
    is_read INTEGER, arrival REAL, moved REAL, is_done INTEGER, PRIMARY KEY (folder, key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS copies ON seen (identity);
CREATE INDEX IF NOT EXISTS waiting ON seen (folder, is_read, arrival) WHERE NOT is_done;
CREATE TABLE IF NOT EXISTS scored (
    owner TEXT, identity BLOB, was_moved INTEGER, time REAL, PRIMARY KEY (owner, identity));
"""
_ADDED = """keyword TEXT, delivery REAL, label TEXT DEFAULT '', recipe TEXT DEFAULT '',
    since DEFAULT 0, gone DEFAULT 0, rank DEFAULT 0, size DEFAULT 0, stored DEFAULT 0,
    due DEFAULT 0, recheck DEFAULT 0, is_old DEFAULT 1, is_delivered DEFAULT 0,
    is_signed DEFAULT 0, is_ours DEFAULT 0, is_repeat DEFAULT 0, is_scored DEFAULT 0"""
_FORMAT_2 = (
    "".join(f"ALTER TABLE seen ADD {column};\n" for column in _ADDED.split(","))
    + """
UPDATE seen SET is_ours = 1
    WHERE role = 'spam' AND (owner, identity)
    IN (SELECT owner, identity FROM scored WHERE was_moved);
UPDATE seen SET label = role WHERE is_done AND role != '' AND NOT (role = 'spam' AND is_guess);
UPDATE seen SET is_scored = 1 WHERE is_read;
ALTER TABLE scored ADD delivery REAL;
ALTER TABLE scored ADD target BLOB;
CREATE TABLE facts (name BLOB PRIMARY KEY, value);
CREATE INDEX due ON seen (folder, since DESC, rank) WHERE due;
CREATE INDEX recheck ON seen (recheck) WHERE recheck;
CREATE INDEX unscored ON seen (folder, since DESC, rank) WHERE NOT is_scored AND NOT gone;
CREATE INDEX latest ON seen (folder, stored)
"""
)
# Each row of a message that is there becomes a delivery, as does the last row of one that has gone.
_FORMAT_3 = """
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY, owner TEXT, identity BLOB, receipt REAL, arrival REAL, stored REAL,
    size INTEGER, state TEXT, owed TEXT, folder BLOB, role TEXT, look INTEGER, label TEXT,
    decided REAL, is_touched INTEGER, recipe TEXT, departed REAL, sought REAL);
CREATE TEMP TABLE lives AS SELECT seen.*, CASE
        WHEN role = ' elsewhere' THEN 'strayed'
        WHEN label = 'spam' THEN 'junked'
        WHEN label != '' THEN 'rescued'
        WHEN is_ours OR (role = 'spam' AND keyword = 'ham') THEN 'filed'
        WHEN role = 'spam' AND is_done THEN 'conceded'
        WHEN role = 'spam' THEN 'guessed'
        WHEN target IS NOT NULL AND was_moved IS NULL THEN 'filing'
        WHEN is_done THEN 'kept'
        WHEN is_scored OR was_moved IS NOT NULL OR EXISTS (SELECT 1 FROM seen AS other
            WHERE other.identity = seen.identity AND other.owner = seen.owner
            AND other.folder != seen.folder AND (other.gone OR other.role = 'spam'))
        THEN 'waiting' ELSE 'arrived' END AS life
    FROM seen LEFT JOIN scored USING (owner, identity)
    WHERE identity != x'' AND role != ' sent' AND NOT (gone AND EXISTS (SELECT 1 FROM seen AS later
        WHERE later.identity = seen.identity AND later.owner = seen.owner
        AND later.since > seen.since AND coalesce(later.delivery = seen.delivery, 1)));
INSERT INTO deliveries SELECT rowid, owner, identity, delivery, arrival,
    min(stored, CAST(strftime('%s') AS REAL)), size, life, CASE
        WHEN gone THEN 'nothing'
        WHEN life = 'filing' THEN 'move'
        WHEN life IN ('junked', 'rescued') AND NOT is_done AND is_old THEN 'offer'
        WHEN life IN ('junked', 'rescued') AND NOT is_done THEN 'teach'
        WHEN life IN ('arrived', 'guessed') AND NOT is_scored THEN 'judge' ELSE 'nothing' END,
    folder, role, since, label, moved,
    is_read OR coalesce(keyword, '') != '', recipe,
    (gone > 0) * strftime('%s'), gone AND recheck FROM lives;
INSERT INTO deliveries SELECT NULL, owner, identity, delivery, time, 0, 0, 'filed', 'nothing',
    x'', 'spam', -1, '', time, 0, '', time, 0 FROM scored WHERE was_moved
    AND NOT EXISTS (SELECT 1 FROM seen WHERE identity = scored.identity AND owner = scored.owner);
CREATE INDEX temp.placed ON lives (folder, key);
DROP INDEX copies;
CREATE TABLE copies (
    folder BLOB, key BLOB, look INTEGER, rank INTEGER, is_old INTEGER, is_delivered INTEGER,
    is_read INTEGER, keyword TEXT, moved REAL, due REAL, delivery INTEGER, size INTEGER,
    staying REAL, growing REAL, PRIMARY KEY (folder, key)) WITHOUT ROWID;
INSERT INTO copies SELECT folder, key, seen.since, seen.rank - (seen.since << 24), seen.is_old,
    seen.is_delivered, seen.is_read, seen.keyword, seen.moved, seen.due,
    coalesce(lives.rowid, -seen.is_done), seen.size,
    coalesce(life IN ('arrived', 'waiting', 'guessed'), 0) * seen.arrival, 0
    FROM seen LEFT JOIN lives USING (folder, key) WHERE NOT seen.gone;
CREATE TABLE folders (name BLOB PRIMARY KEY, owner TEXT, role TEXT, listing TEXT);
INSERT INTO folders SELECT folder, max(owner), CASE WHEN count(keyword) THEN max(role) END, ''
    FROM seen WHERE NOT gone GROUP BY folder;
INSERT INTO folders SELECT name, NULL, NULL, value FROM facts
    WHERE value = 'listed' OR value LIKE '{%'
    ON CONFLICT (name) DO UPDATE SET listing = excluded.listing;
DELETE FROM facts WHERE name IN (SELECT name FROM folders);
REPLACE INTO facts SELECT CAST('sorts:' || folder AS BLOB), 1 FROM seen JOIN scored
    USING (owner, identity) WHERE role = '' GROUP BY folder;
DROP TABLE lives;
DROP TABLE seen;
DROP TABLE scored;
CREATE INDEX belonging ON copies (delivery, folder);
CREATE INDEX due ON copies (folder, rank) WHERE due;
CREATE INDEX unread ON copies (folder, rank) WHERE delivery = 0 AND NOT (is_old AND is_read);
CREATE INDEX staying ON copies (folder, is_read, staying) WHERE staying;
CREATE INDEX growing ON copies (growing) WHERE growing;
CREATE INDEX named ON deliveries (identity);
CREATE INDEX latest ON deliveries (folder, stored);
CREATE INDEX owing ON deliveries (folder) WHERE owed IN ('judge', 'move');
CREATE INDEX sought ON deliveries (sought) WHERE sought;
CREATE INDEX departed ON deliveries (departed) WHERE departed
"""
# Doubted mail was left out for good. Now its stay begins three weeks after it arrived.
_FORMAT_4 = """
UPDATE copies SET staying = 21 * 86400 + (SELECT arrival FROM deliveries WHERE id = delivery)
    WHERE coalesce(keyword, '') IN ('', 'ham') AND EXISTS (SELECT 1 FROM deliveries
    WHERE id = delivery AND state = 'left' AND deliveries.folder = copies.folder);
UPDATE copies SET staying = 0
    WHERE keyword IN ('spam', 'junk') AND folder IN (SELECT name FROM folders WHERE role = '')
"""
# Numbers that were both a flag and a time become a state, and a time or NULL. A receipt that was
# only a time of arrival becomes unknown. An IMAP folder's listing says where it has got to.
_FORMAT_5 = """
DROP INDEX due;
DROP INDEX staying;
DROP INDEX growing;
DROP INDEX sought;
DROP INDEX departed;
ALTER TABLE copies RENAME due TO retry_at;
ALTER TABLE copies RENAME staying TO stay_began;
ALTER TABLE copies RENAME growing TO grows_until;
ALTER TABLE copies ADD reading TEXT;
UPDATE copies SET reading = CASE WHEN retry_at THEN 'queued' ELSE 'idle' END, retry_at = NULL,
    stay_began = nullif(stay_began, 0), grows_until = nullif(grows_until, 0);
ALTER TABLE deliveries RENAME departed TO left_at;
ALTER TABLE deliveries RENAME sought TO presence;
UPDATE deliveries SET left_at = nullif(left_at, 0),
    receipt = CASE WHEN receipt > 1e10 THEN receipt END,
    presence = CASE WHEN presence AND left_at THEN 'missing' WHEN presence THEN 'half_moved'
        WHEN left_at THEN 'gone' ELSE 'in_place' END;
UPDATE folders SET listing = json_set(json_remove(listing, '$.unlisted'), '$.below', CASE
        WHEN json_extract(listing, '$.unlisted') THEN json_extract(listing, '$.next_uid')
        ELSE 0 END)
    WHERE listing LIKE '{%"unlisted"%';
CREATE INDEX queued ON copies (folder, rank) WHERE reading = 'queued';
CREATE INDEX postponed ON copies (retry_at) WHERE reading = 'postponed';
CREATE INDEX staying ON copies (folder, is_read, stay_began) WHERE stay_began NOT NULL;
CREATE INDEX growing ON copies (grows_until) WHERE grows_until NOT NULL;
CREATE INDEX sought ON deliveries (presence)
    WHERE presence IN ('half_moved', 'missing', 'awaited');
CREATE INDEX forgetting ON deliveries (folder) WHERE owed = 'forget';
CREATE INDEX departed ON deliveries (left_at) WHERE left_at NOT NULL
"""
_FORMAT_6 = "ALTER TABLE deliveries ADD findings TEXT DEFAULT ''"
STEPS = [_FORMAT_1, _FORMAT_2, _FORMAT_3, _FORMAT_4, _FORMAT_5, _FORMAT_6]
