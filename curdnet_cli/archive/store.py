"""The archive: cases, their images, every saved version, and a log of deletions."""

import json
import re
import shutil
import sqlite3
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast

import numpy as np
import platformdirs

from curdnet_cli.archive.database import Database, sync_to_disk
from curdnet_cli.archive.records import (
    Case,
    DraftedExam,
    Edit,
    StoredFile,
    Summary,
    Upload,
    Version,
)
from curdnet_cli.archive.refusal import Refusal, no_such_case
from curdnet_cli.storage.files import file_digest

UNSAVED_DAYS = 7
"""How long an upload that nobody saved is kept, so that it outlasts a restart or a weekend."""

_DUPLICATES_NAMED = 5
_VERSION = "version, saved_at, exam_id, organ, report, signer"


def default_folder() -> Path:
    return platformdirs.user_data_path("curdnet", appauthor=False) / "archive"


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.database = Database(self.folder)

    def close(self) -> None:
        self.database.close()

    def receive(self, uploads: Sequence[Upload]) -> tuple[str, list[StoredFile]]:
        """Store the images of a new case. Uploaded names are kept as text, never used as paths."""
        case_id = uuid.uuid4().hex
        with self.database.transaction(durable=False) as db:
            db.execute(
                "INSERT INTO pending_removals VALUES (?, ?)", (case_id, _now(days=UNSAVED_DAYS))
            )
        folder = self._image_folder(case_id)
        images: list[StoredFile] = []
        try:
            for level in (folder.parents[1], folder.parent, folder):
                level.mkdir(mode=0o700, exist_ok=True)
            for number, upload in enumerate(uploads, 1):
                suffix = re.search(r"\.[a-z]{1,5}\Z", upload.name.lower())
                # No other word looks like this name, so it can be found in a message.
                path = folder / f"{number:03}-{case_id[:8]}{suffix[0] if suffix else ''}"
                path.touch(mode=0o600)
                with path.open("wb") as file:
                    shutil.copyfileobj(upload.content, file)
                images.append({"name": upload.name[-255:], "file": path.name})
        except OSError:
            self.discard(case_id)
            raise
        return case_id, images

    def add(self, case_id: str, exam: DraftedExam) -> None:
        """Record the draft of received files, and drop those that the exam has no use for."""
        kept = self.locate(case_id, exam.images + exam.structured_reports)
        for path in set(self._image_folder(case_id).iterdir()) - set(kept):
            path.unlink()
        row = {"id": case_id, "created_at": _now()} | {
            column: _json(value) if isinstance(value, list | dict) else value
            for column, value in vars(exam).items()
        }
        with self.database.transaction(durable=False) as db:
            db.execute(f"INSERT INTO cases ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        self.store_digests(case_id)

    def case(self, case_id: str) -> Case:
        row = self._row(case_id)
        draft = json.loads(row["draft"])
        query = f"SELECT {_VERSION}, boxes FROM versions WHERE case_id = ? ORDER BY version"
        versions = [_version(version) for version in self.database.rows(query, case_id)]
        unsaved = Version(
            version=0,
            saved_at=None,
            exam_id=row["exam_id"],
            organ=draft["organ"],
            report=draft["report"],
            signer=None,
        )
        return {
            "id": case_id,
            **(versions[-1] if versions else unsaved),
            "patient": row["patient"],
            "created_at": row["created_at"],
            "exam_date": row["exam_date"],
            "images": [file["name"] for file in json.loads(row["images"])],
            "structured_reports": [file["name"] for file in json.loads(row["structured_reports"])],
            "model_id": row["model_id"],
            "options": json.loads(row["options"]),
            "draft": draft,
            "versions": versions,
            "signed_version": max((v["version"] for v in versions if v["signer"]), default=None),
            "duplicates": self._duplicates(case_id),
        }

    def image_paths(self, case_id: str) -> list[Path]:
        return self.locate(case_id, json.loads(self._row(case_id)["images"]))

    def structured_report_paths(self, case_id: str) -> list[Path]:
        return self.locate(case_id, json.loads(self._row(case_id)["structured_reports"]))

    def locate(self, case_id: str, images: list[StoredFile]) -> list[Path]:
        return [self._image_folder(case_id) / image["file"] for image in images]

    def save(self, case_id: str, version: int, edit: Edit) -> Case:
        """Add a version after `version`, the one that the editor saw. It is on disk on return."""
        if version == 0:
            folder = self._image_folder(case_id)
            files = self.image_paths(case_id) + self.structured_report_paths(case_id)
            for path in (*files, folder, *folder.parents[:3]):
                sync_to_disk(path)
        with self.database.transaction() as db:
            case = self.case(case_id)
            current = Edit(
                case["exam_id"], case["organ"], case["report"], case["signer"], case.get("boxes")
            )
            # A client that never got its answer sends the same save again. That is no conflict.
            if case["version"] and current == edit and case["version"] - version in (0, 1):
                return case
            _check_current(case, version)
            boxes = None if edit.boxes is None else _json(edit.boxes)
            saved = (edit.exam_id, edit.organ, edit.report, edit.signer, boxes)
            row = (case_id, version + 1, _now(), *saved)
            db.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            db.execute("DELETE FROM pending_removals WHERE case_id = ?", (case_id,))
            return self.case(case_id)

    def delete(self, case_id: str, version: int, by: str, reason: str) -> None:
        with self.database.transaction() as db:
            case = self.case(case_id)
            _check_current(case, version)
            if version:
                if not by:
                    raise Refusal("name_needed", "Deleting a saved case needs a name.")
                standing = case["versions"][(case["signed_version"] or version) - 1]
                row = (case_id, standing["exam_id"], bool(standing["signer"]), _now(), by, reason)
                db.execute("INSERT INTO deletions VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            db.execute("DELETE FROM cases WHERE id = ?", (case_id,))
            db.execute("REPLACE INTO pending_removals VALUES (?, '')", (case_id,))
        self.sweep()

    def discard(self, case_id: str) -> None:
        """Remove an upload that could not be drafted."""
        with self.database.transaction(durable=False) as db:
            db.execute(
                "UPDATE pending_removals SET remove_after = '' WHERE case_id = ?", (case_id,)
            )
        self.sweep()

    def sweep(self) -> None:
        """Remove the images of deleted cases, and uploads that were never saved."""
        due, now = "SELECT case_id FROM pending_removals WHERE remove_after <= ?", _now()
        with self.database.transaction() as db:
            case_ids = [case_id for (case_id,) in db.execute(due, (now,))]
            db.execute(f"DELETE FROM cases WHERE id IN ({due})", (now,))
        for case_id in case_ids:
            shutil.rmtree(self._image_folder(case_id), ignore_errors=True)
            if not self._image_folder(case_id).exists():
                with self.database.transaction(durable=False) as db:
                    db.execute("DELETE FROM pending_removals WHERE case_id = ?", (case_id,))
        if case_ids:
            self.database.erase_log()

    def deletions(self, limit: int, offset: int) -> dict[str, Any]:
        query = (
            "SELECT case_id AS id, exam_id, was_signed, deleted_at, deleted_by, reason "
            "FROM deletions ORDER BY sequence DESC LIMIT ? OFFSET ?"
        )
        rows = self.database.rows(query, limit, offset)
        return {
            "total": self.database.rows("SELECT count(*) FROM deletions")[0][0],
            "results": [dict(row) | {"was_signed": bool(row["was_signed"])} for row in rows],
        }

    def saved(self) -> list[sqlite3.Row]:
        """The latest version of every saved case, oldest save first."""
        return self.database.rows("SELECT * FROM latest ORDER BY sequence")

    def signed(self, case_id: str | None = None) -> list[sqlite3.Row]:
        """The last signed version of every case or of one, oldest signature first."""
        if case_id is None:
            return self.database.rows("SELECT * FROM last_signed ORDER BY sequence")
        return self.database.rows("SELECT * FROM last_signed WHERE case_id = ?", case_id)

    def ids_ever_saved(self) -> set[str]:
        query = "SELECT case_id FROM versions UNION SELECT case_id FROM deletions"
        return {case_id for (case_id,) in self.database.rows(query)}

    def summaries(self, case_ids: Sequence[str], *, signed: bool = False) -> list[Summary]:
        """The latest or the last signed version of those cases that have one, in that order."""
        query = (
            f"SELECT case_id AS id, {_VERSION}, patient, json_array_length(images) AS image_count, "
            "(SELECT version FROM last_signed WHERE case_id = ?1) AS signed_version "
            f"FROM {'last_signed' if signed else 'latest'} WHERE case_id = ?1"
        )
        rows = (row for case_id in case_ids for row in self.database.rows(query, case_id))
        return [cast(Summary, dict(row)) for row in rows]

    def _duplicates(self, case_id: str) -> list[Summary]:
        """Signed ones come first, then the newest."""
        query = """
            SELECT case_id FROM versions WHERE case_id != ?1 AND case_id IN (
                SELECT id FROM cases WHERE study = (SELECT study FROM cases WHERE id = ?1)
                UNION SELECT case_id FROM image_digests
                WHERE digest IN (SELECT digest FROM image_digests WHERE case_id = ?1)
            )
            GROUP BY case_id ORDER BY count(signer) = 0, max(sequence) DESC LIMIT ?2
        """
        rows = self.database.rows(query, case_id, _DUPLICATES_NAMED)
        return self.summaries([other for (other,) in rows])

    def undigested(self) -> list[str]:
        query = "SELECT id FROM cases WHERE id NOT IN (SELECT case_id FROM image_digests)"
        return [case_id for (case_id,) in self.database.rows(query)]

    def store_digests(self, case_id: str) -> None:
        paths = filter(Path.is_file, self.image_paths(case_id))
        rows = [(file_digest(path), case_id) for path in paths]
        with self.database.transaction(durable=False) as db:
            db.executemany("REPLACE INTO image_digests SELECT id, ? FROM cases WHERE id = ?", rows)

    def store_embedding(self, case_id: str, model_id: str, vector: np.ndarray) -> None:
        with self.database.transaction(durable=False) as db:
            db.execute(
                "REPLACE INTO embeddings SELECT id, ?, ? FROM cases WHERE id = ?",
                (model_id, vector.astype("<f4").tobytes(), case_id),
            )

    def embedding(self, case_id: str, model_id: str) -> np.ndarray | None:
        query = "SELECT vector FROM embeddings WHERE case_id = ? AND model_id = ?"
        rows = self.database.rows(query, case_id, model_id)
        return np.frombuffer(rows[0][0], "<f4").copy() if rows else None

    def embeddings(self, model_id: str) -> dict[str, np.ndarray]:
        query = "SELECT case_id, vector FROM embeddings WHERE model_id = ?"
        return {row[0]: np.frombuffer(row[1], "<f4") for row in self.database.rows(query, model_id)}

    def _row(self, case_id: str) -> sqlite3.Row:
        rows = self.database.rows("SELECT * FROM cases WHERE id = ?", case_id)
        if not rows:
            raise no_such_case()
        return rows[0]

    def _image_folder(self, case_id: str) -> Path:
        if not re.fullmatch("[0-9a-f]{32}", case_id):
            raise no_such_case()
        return self.folder / "images" / case_id[:2] / case_id


def _version(row: sqlite3.Row) -> Version:
    version = dict(row)
    if (boxes := version.pop("boxes")) is not None:
        version["boxes"] = json.loads(boxes)
    return cast(Version, version)


def _check_current(case: Case, version: int) -> None:
    if case["version"] != version:
        message = (
            f"This case is at version {case['version']}, not {version}: someone else has saved "
            "it. Nothing was changed. Read their version, then try again."
        )
        raise Refusal("conflict", message, case=case)


def _now(days: int = 0) -> str:
    return (datetime.now(UTC) + timedelta(days)).isoformat(timespec="seconds")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
