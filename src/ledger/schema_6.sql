-- The calls that the team's database may not have yet, each with its project's name in the team.
CREATE TABLE outbox (call INTEGER PRIMARY KEY, project TEXT NOT NULL) STRICT;

-- The proxies that may have leases. Once one has ended, all its calls have been booked.
CREATE TABLE holders (id INTEGER PRIMARY KEY, slot INTEGER NOT NULL, has_ended INTEGER NOT NULL) STRICT;
