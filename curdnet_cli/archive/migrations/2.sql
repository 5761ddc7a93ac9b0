-- Image folders that belong to no saved case, and when each is to be removed.
ALTER TABLE litter RENAME TO pending_removals;

ALTER TABLE cases ADD COLUMN exam_date TEXT;  -- the DICOM study's date, as YYYY-MM-DD
ALTER TABLE cases ADD COLUMN study TEXT;      -- the DICOM study's UID
-- JSON, in the form of `images`: the scanner's structured reports, which give sizes.
ALTER TABLE cases ADD COLUMN structured_reports TEXT NOT NULL DEFAULT '[]';
-- JSON: what the clinician told the model, such as {"side": "left"}.
ALTER TABLE cases ADD COLUMN options TEXT NOT NULL DEFAULT '{}';
CREATE INDEX cases_by_study ON cases (study);

-- JSON: [{"image", "frame", "box", "lesion"}], the boxes that the reader kept or drew.
-- NULL means that nobody went through the boxes.
ALTER TABLE versions ADD COLUMN boxes TEXT;

-- A signed version stands until the next one is signed, whatever drafts come between.
CREATE VIEW last_signed AS
SELECT v.*, c.patient, c.images FROM versions v JOIN cases c ON c.id = v.case_id
WHERE v.version = (
    SELECT max(version) FROM versions WHERE case_id = v.case_id AND signer IS NOT NULL
);

-- These tell when an exam arrives a second time. The server fills them in for older cases.
CREATE TABLE image_digests (
    case_id TEXT NOT NULL REFERENCES cases ON DELETE CASCADE,
    digest TEXT NOT NULL,
    PRIMARY KEY (case_id, digest)
) WITHOUT ROWID;
CREATE INDEX cases_by_digest ON image_digests (digest);
