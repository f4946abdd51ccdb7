-- A conversation is found by the model's first and last turn, however many open with the same words.
-- Both are NULL until it has a turn that is no example.
ALTER TABLE conversations ADD COLUMN first_turn INTEGER;
ALTER TABLE conversations ADD COLUMN last_turn INTEGER;
UPDATE conversations SET first_turn = outline -> 'turns' ->> (outline ->> 'examples')
    WHERE json_valid(outline);
UPDATE conversations SET last_turn = outline ->> '$.turns[#-1]' WHERE first_turn IS NOT NULL;
DROP INDEX conversations_by_opening;
CREATE INDEX conversations_by_first_turn ON conversations (opening, first_turn);
CREATE INDEX conversations_by_last_turn ON conversations (opening, last_turn, used);

-- What the planner has seen of one kind of caller, as JSON. It may be lost without harm.
CREATE TABLE records (
    upstream TEXT NOT NULL,
    model TEXT NOT NULL,
    project TEXT NOT NULL,
    caller TEXT NOT NULL,
    saved INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (upstream, model, project, caller)
) STRICT;

CREATE TABLE verdicts (
    upstream TEXT NOT NULL,
    model TEXT NOT NULL,
    rule TEXT NOT NULL,
    holds INTEGER NOT NULL,
    PRIMARY KEY (upstream, model, rule)
) STRICT, WITHOUT ROWID;

-- An empty caller stands for all callers in all projects.
ALTER TABLE levers_off RENAME TO levers_off_1;
CREATE TABLE levers_off (
    upstream TEXT NOT NULL,
    model TEXT NOT NULL,
    project TEXT NOT NULL,
    caller TEXT NOT NULL,
    lever TEXT NOT NULL,
    reason TEXT NOT NULL,
    at INTEGER NOT NULL,
    until INTEGER NOT NULL,
    net INTEGER,
    PRIMARY KEY (upstream, model, project, caller, lever)
) STRICT, WITHOUT ROWID;
INSERT INTO levers_off
    SELECT upstream, model, '', '', lever, reason, at, at + 7 * 86400000, NULL FROM levers_off_1;
DROP TABLE levers_off_1;
