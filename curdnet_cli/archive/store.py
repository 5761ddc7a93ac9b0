"""The archive: cases, their images, every saved version, and a log of deletions."""

import json
import re
import shutil
import sqlite3
import uuid
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import platformdirs

from curdnet_cli.archive.database import Database, sync_to_disk
from curdnet_cli.archive.refusal import Refusal, no_such_case

UNSAVED_DAYS = 7
"""How long an upload that nobody saved is kept, so that it outlasts a restart or a weekend."""


def default_folder() -> Path:
    return platformdirs.user_data_path("curdnet", appauthor=False) / "archive"


@dataclass(frozen=True)
class Edit:
    """What a person saves. With a signer, it is a signed report."""

    exam_id: str
    organ: str
    report: str
    signer: str | None = None


@dataclass(frozen=True)
class Upload:
    name: str
    content: BinaryIO


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.database = Database(self.folder)

    def close(self) -> None:
        self.database.close()

    def receive(self, uploads: Sequence[Upload]) -> tuple[str, list[dict[str, str]]]:
        """Store the images of a new case. Uploaded names are kept as text, never used as paths."""
        case_id = uuid.uuid4().hex
        with self.database.transaction(durable=False) as db:
            db.execute("INSERT INTO litter VALUES (?, ?)", (case_id, _now(days=UNSAVED_DAYS)))
        folder = self._image_folder(case_id)
        images = []
        try:
            for level in (folder.parents[1], folder.parent, folder):
                level.mkdir(mode=0o700, exist_ok=True)
            for number, upload in enumerate(uploads, 1):
                suffix = re.search(r"\.[a-z]{1,5}\Z", upload.name.lower())
                path = folder / f"{number}{suffix[0] if suffix else ''}"
                path.touch(mode=0o600)
                with path.open("wb") as file:
                    shutil.copyfileobj(upload.content, file)
                images.append({"name": upload.name[-255:], "file": path.name})
        except OSError:
            self.discard(case_id)
            raise
        return case_id, images

    def add(
        self,
        case_id: str,
        images: list[dict[str, str]],
        *,
        exam_id: str,
        patient: str | None,
        model_id: str,
        draft: dict[str, Any],
    ) -> None:
        """Record the model's draft of received images. The case is not saved yet."""
        row = (case_id, _now(), exam_id, patient, _json(images), model_id, _json(draft))
        with self.database.transaction(durable=False) as db:
            db.execute("INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def case(self, case_id: str) -> dict[str, Any]:
        """The case as the API gives it. Before the first save, its text is the model's draft."""
        row = self._row(case_id)
        draft = json.loads(row["draft"])
        query = (
            "SELECT version, saved_at, exam_id, organ, report, signer FROM versions "
            "WHERE case_id = ? ORDER BY version"
        )
        versions = [dict(version) for version in self.database.rows(query, case_id)]
        unsaved = {"version": 0, "saved_at": None, "exam_id": row["exam_id"], "signer": None}
        unsaved |= {"organ": draft["organ"], "report": draft["report"]}
        return {
            "id": case_id,
            **(versions[-1] if versions else unsaved),
            "patient": row["patient"],
            "created_at": row["created_at"],
            "images": [image["name"] for image in json.loads(row["images"])],
            "model_id": row["model_id"],
            "draft": draft,
            "versions": versions,
        }

    def image_paths(self, case_id: str) -> list[Path]:
        return self.locate(case_id, json.loads(self._row(case_id)["images"]))

    def locate(self, case_id: str, images: list[dict[str, str]]) -> list[Path]:
        return [self._image_folder(case_id) / image["file"] for image in images]

    def save(self, case_id: str, version: int, edit: Edit) -> dict[str, Any]:
        """Add a version after `version`, the one that the editor saw. It is on disk on return."""
        if version == 0:
            folder = self._image_folder(case_id)
            for path in (*self.image_paths(case_id), folder, *folder.parents[:3]):
                sync_to_disk(path)
        with self.database.transaction() as db:
            case = self.case(case_id)
            current = Edit(case["exam_id"], case["organ"], case["report"], case["signer"])
            # A client that never got its answer sends the same save again. That is no conflict.
            if case["version"] and current == edit and case["version"] - version in (0, 1):
                return case
            _check_current(case, version)
            row = (case_id, version + 1, _now(), *astuple(edit))
            db.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
            db.execute("DELETE FROM litter WHERE case_id = ?", (case_id,))
            return self.case(case_id)

    def delete(self, case_id: str, version: int, by: str, reason: str) -> None:
        with self.database.transaction() as db:
            case = self.case(case_id)
            _check_current(case, version)
            if version:
                if not by:
                    raise Refusal("name_needed", "Deleting a saved case needs a name.")
                row = (case_id, case["exam_id"], bool(case["signer"]), _now(), by, reason)
                db.execute("INSERT INTO deletions VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            db.execute("DELETE FROM cases WHERE id = ?", (case_id,))
            db.execute("REPLACE INTO litter VALUES (?, '')", (case_id,))
        self.sweep()

    def discard(self, case_id: str) -> None:
        """Remove an upload that could not be drafted."""
        with self.database.transaction(durable=False) as db:
            db.execute("UPDATE litter SET remove_after = '' WHERE case_id = ?", (case_id,))
        self.sweep()

    def sweep(self) -> None:
        """Remove the images of deleted cases, and uploads that were never saved."""
        due, now = "SELECT case_id FROM litter WHERE remove_after <= ?", _now()
        with self.database.transaction() as db:
            case_ids = [case_id for (case_id,) in db.execute(due, (now,))]
            db.execute(f"DELETE FROM cases WHERE id IN ({due})", (now,))
        for case_id in case_ids:
            shutil.rmtree(self._image_folder(case_id), ignore_errors=True)
            if not self._image_folder(case_id).exists():
                with self.database.transaction(durable=False) as db:
                    db.execute("DELETE FROM litter WHERE case_id = ?", (case_id,))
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

    def summaries(self, case_ids: Sequence[str]) -> list[dict[str, Any]]:
        """The latest version of those cases that still exist, in the order given."""
        query = (
            "SELECT case_id AS id, version, saved_at, exam_id, organ, report, signer, patient, "
            "json_array_length(images) AS image_count FROM latest WHERE case_id = ?"
        )
        return [dict(row) for case_id in case_ids for row in self.database.rows(query, case_id)]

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


def _check_current(case: dict[str, Any], version: int) -> None:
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
