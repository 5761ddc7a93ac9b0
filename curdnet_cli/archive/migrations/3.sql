-- With `patient`, this tells whose exam a case is. It is '' where DICOM names no issuer, and NULL
-- until the server has read an older case's headers.
ALTER TABLE cases ADD COLUMN issuer TEXT;
-- JSON: what else the DICOM headers say of the patient and the study.
ALTER TABLE cases ADD COLUMN details TEXT;
-- Goes up whenever a received exam gets a file or a new draft.
ALTER TABLE cases ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
CREATE INDEX cases_by_patient ON cases (patient, issuer);

ALTER TABLE versions ADD COLUMN account TEXT;         -- the account that signed
ALTER TABLE versions ADD COLUMN images_read INTEGER;  -- the images that it had then. NULL is all

-- The cases that arrived by DICOM. They are kept whether or not anyone saves them.
CREATE TABLE exams (
    sequence INTEGER PRIMARY KEY,
    case_id TEXT NOT NULL UNIQUE REFERENCES cases ON DELETE CASCADE,
    sender TEXT NOT NULL,
    files INTEGER NOT NULL DEFAULT 0,
    files_read INTEGER,                 -- at the first save, and then at each signature or review
    undrafted_since REAL,               -- Unix time of the last file that no draft has seen
    attempts INTEGER NOT NULL DEFAULT 0,  -- drafts of these files that were begun
    failure TEXT,                       -- why the last draft failed
    lesion INTEGER,                     -- whether the draft marks or states one
    stage TEXT NOT NULL DEFAULT 'drafted'  -- or edited, signed, amending
);
CREATE INDEX exams_to_draft ON exams (undrafted_since) WHERE undrafted_since IS NOT NULL;
CREATE INDEX exams_to_do ON exams (sequence) WHERE stage != 'signed' OR files_read < files;

CREATE TABLE instances (
    case_id TEXT NOT NULL REFERENCES cases ON DELETE CASCADE,
    uid TEXT NOT NULL,  -- the SOP Instance UID
    PRIMARY KEY (case_id, uid)
) WITHOUT ROWID;

-- Ultrasound objects that were damaged or past a limit.
CREATE TABLE refused_objects (
    study TEXT NOT NULL,
    uid TEXT NOT NULL,
    PRIMARY KEY (study, uid)
) WITHOUT ROWID;

-- One row for each signed version and destination, added in the signature's own transaction.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases ON DELETE CASCADE,
    version INTEGER NOT NULL,
    destination TEXT NOT NULL,
    document TEXT NOT NULL,  -- a UUID for this version, from which its identifiers are made
    state TEXT NOT NULL DEFAULT 'waiting',  -- or delivered, refused
    reason TEXT NOT NULL DEFAULT '',
    attempts INTEGER NOT NULL DEFAULT 0,
    changed_at TEXT NOT NULL,
    UNIQUE (case_id, destination, version)
);
CREATE INDEX outbox_by_state ON outbox (state, destination);
CREATE INDEX outbox_by_document ON outbox (document);

-- An account is disabled and never removed, so that its name cannot pass to someone else.
CREATE TABLE accounts (
    name TEXT PRIMARY KEY,
    full_name TEXT NOT NULL,
    roles TEXT NOT NULL,  -- separated by spaces
    password TEXT,        -- an argon2 hash. NULL for single sign-on alone
    disabled INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE sessions (
    digest TEXT PRIMARY KEY,  -- SHA-256 of the cookie
    account TEXT NOT NULL REFERENCES accounts,
    started REAL NOT NULL,    -- Unix times
    active REAL NOT NULL
);

CREATE TABLE audit (
    sequence INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    case_id TEXT,
    exam_id TEXT,
    patient TEXT,
    detail TEXT NOT NULL
);
CREATE TRIGGER audit_is_never_changed BEFORE UPDATE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_is_never_cut BEFORE DELETE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;

-- How each case's last signed version differs from its draft. This can be worked out again.
CREATE TABLE outcomes (
    case_id TEXT PRIMARY KEY REFERENCES cases ON DELETE CASCADE,
    month TEXT NOT NULL,
    organ TEXT NOT NULL,
    kinds TEXT NOT NULL  -- JSON, such as ["edited", "added"]
);
