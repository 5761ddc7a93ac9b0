-- One row for each set of uploaded images, from the moment it is drafted.
CREATE TABLE cases (
    id TEXT PRIMARY KEY,
    created_at TEXT NOT NULL,
    exam_id TEXT NOT NULL,  -- as read from the images; a version can correct it
    patient TEXT,
    images TEXT NOT NULL,   -- JSON: [{"name": as uploaded, "file": as stored}]
    model_id TEXT NOT NULL,
    draft TEXT NOT NULL     -- JSON: the model's draft, never changed
);

-- A case is saved once it has a version. Versions are only ever added.
CREATE TABLE versions (
    sequence INTEGER PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases ON DELETE CASCADE,
    version INTEGER NOT NULL,
    saved_at TEXT NOT NULL,
    exam_id TEXT NOT NULL,
    organ TEXT NOT NULL,
    report TEXT NOT NULL,
    signer TEXT,
    UNIQUE (case_id, version)
);

CREATE VIEW latest AS
SELECT v.*, c.patient, c.images FROM versions v JOIN cases c ON c.id = v.case_id
WHERE v.version = (SELECT max(version) FROM versions WHERE case_id = v.case_id);

CREATE TABLE embeddings (
    case_id TEXT NOT NULL REFERENCES cases ON DELETE CASCADE,
    model_id TEXT NOT NULL,
    vector BLOB NOT NULL,   -- little-endian float32
    PRIMARY KEY (case_id, model_id)
);

-- Image folders that belong to no saved case: uploads not saved yet, and deletions under way.
-- A folder is listed here before it is made, so a crash leaves no image unaccounted for.
CREATE TABLE litter (case_id TEXT PRIMARY KEY, remove_after TEXT NOT NULL);

CREATE TABLE deletions (
    sequence INTEGER PRIMARY KEY,
    case_id TEXT NOT NULL,
    exam_id TEXT NOT NULL,
    was_signed INTEGER NOT NULL,
    deleted_at TEXT NOT NULL,
    deleted_by TEXT NOT NULL,
    reason TEXT NOT NULL
);
