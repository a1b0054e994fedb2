-- What src/telemetry records. `at` is when the work began. `caller` is a hash that is equal for two rows
-- exactly if one caller made both. `request` and `steps` are NULL unless request text is kept.
CREATE TABLE telemetry_searches (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    caller TEXT NOT NULL,
    user_id TEXT NOT NULL,
    channel TEXT,
    preset TEXT,
    token_id TEXT,
    request TEXT,
    outcome TEXT NOT NULL,
    micros INTEGER NOT NULL,
    steps TEXT,
    tools TEXT NOT NULL,
    judge TEXT NOT NULL,
    degraded INTEGER NOT NULL,
    retry INTEGER NOT NULL,
    routed_tokens INTEGER NOT NULL,
    catalog_tokens INTEGER NOT NULL,
    retrieval_micros INTEGER NOT NULL,
    judge_micros INTEGER NOT NULL
);
CREATE INDEX telemetry_searches_by_time ON telemetry_searches (at);

-- The tools of recent searches, kept only as long as an invoke may be linked to them.
CREATE TABLE telemetry_offers (
    search_id INTEGER NOT NULL,
    at INTEGER NOT NULL,
    caller TEXT NOT NULL,
    user_id TEXT NOT NULL,
    tool_id TEXT NOT NULL
);
CREATE INDEX telemetry_offers_by_tool ON telemetry_offers (caller, tool_id, at);
CREATE INDEX telemetry_offers_by_time ON telemetry_offers (at);

-- `tool_id` is NULL if the call named no known tool, and `search_id` if no search offered it.
CREATE TABLE telemetry_invokes (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    caller TEXT NOT NULL,
    user_id TEXT NOT NULL,
    channel TEXT,
    preset TEXT,
    token_id TEXT,
    tool_id TEXT,
    outcome TEXT NOT NULL,
    micros INTEGER NOT NULL,
    search_id INTEGER
);
CREATE INDEX telemetry_invokes_by_time ON telemetry_invokes (at);
CREATE INDEX telemetry_invokes_by_search ON telemetry_invokes (search_id);

-- `preset` is the one decided on.
CREATE TABLE telemetry_routes (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    caller TEXT NOT NULL,
    user_id TEXT NOT NULL,
    channel TEXT,
    preset TEXT,
    token_id TEXT,
    request TEXT,
    via TEXT NOT NULL,
    micros INTEGER NOT NULL,
    reason TEXT
);
CREATE INDEX telemetry_routes_by_time ON telemetry_routes (at);

-- Sums for each `width` seconds from `slot` (seconds since 1970), so that a plot never reads the rows above.
CREATE TABLE telemetry_counts (
    width INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    name TEXT NOT NULL,
    bin INTEGER NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (width, slot, name, bin)
);
