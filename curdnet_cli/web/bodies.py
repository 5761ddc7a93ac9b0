"""What requests may hold."""

from typing import Annotated, cast

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, NonNegativeInt, StringConstraints

from curdnet_cli.archive.records import Edit, LesionBox, ListJson, SavedCase, saved_list
from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.corpus.entries import MAX_REPORT_CHARACTERS
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.room.comparing import SIMILAR_CASES
from curdnet_cli.text.organs import canonical_organ
from curdnet_cli.wording.exam_list import read_list

MAX_BOXES = 200
MAX_SEEN = 500

Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Label = Annotated[Line, Field(min_length=1)]
Secret = Annotated[str, StringConstraints(max_length=1000)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class DraftChoices(BaseModel):
    """What a clinician tells the model."""

    organ: Line | None = None
    decode: Line | None = None
    side: Line | None = None
    history: str | None = None
    language: Line | None = None

    def options(self) -> DraftOptions:
        organ = self.organ and canonical_organ(self.organ)
        return DraftOptions(organ, self.decode, self.side, self.history, self.language)


class DraftForm(DraftChoices):
    """The multipart fields beside the images. An empty field is one that was not given."""

    source: Line | None = Field(None, alias="from")
    without: NonNegativeInt | None = None


class BoxBody(Body):
    image: NonNegativeInt
    frame: NonNegativeInt = 0
    box: list[int] = Field(min_length=4, max_length=4)
    lesion: NonNegativeInt | None = None


class Report(Body):
    report: str = Field(max_length=MAX_REPORT_CHARACTERS)
    exam_id: Label | None = None
    organ: Label | None = None
    boxes: list[BoxBody] | None = Field(None, max_length=MAX_BOXES)
    exam_list: ListJson | None = None
    seen: list[str] = Field([], max_length=MAX_SEEN, description="Ids of past cases shown.")

    def applied_to(self, case: SavedCase, signer: str | None = None) -> Edit:
        """What is not given stays as it is."""
        given = None if self.exam_list is None else read_list(self.exam_list)
        organ = canonical_organ(self.organ or (given.organ if given else case["organ"]))
        boxes, listed = case.get("boxes"), saved_list(case)
        if self.boxes is not None:
            boxes = [cast(LesionBox, one.model_dump()) for one in self.boxes]
        if (boxes, organ) != (case.get("boxes"), case["organ"]):
            listed = None
        if given and given.organ != organ:
            raise Refusal("bad_request", f"The list is of a {given.organ} exam, not {organ}.")
        exam_id = self.exam_id or case["exam_id"]
        return Edit(exam_id, organ, self.report, signer, boxes, exam_list=given or listed)


class ListChange(Body):
    exam_list: ListJson
    report: str | None = Field(None, max_length=MAX_REPORT_CHARACTERS, description="As edited.")
    before: ListJson | None = Field(None, description="The list that `report` was written from.")
    merge: tuple[int, int] | None = Field(None, description="Two lesions' numbers.")
    split: tuple[int, NonNegativeInt] | None = Field(None, description="A lesion, and its view.")
    since: ListJson | None = Field(None, description="An older draft, which the list began as.")


class Click(Body):
    image: NonNegativeInt
    frame: NonNegativeInt = 0
    point: tuple[FiniteFloat, FiniteFloat]
    organ: Label


class LesionQuery(BoxBody):
    organ: Label
    k: int = Field(SIMILAR_CASES, ge=1, le=100)


class Save(Report):
    version: int = Field(ge=0, description="The version that was edited. 0 for a new draft.")
    revision: int | None = Field(None, description="Refuses the save if files have come since.")
    signer: Line | None = Field(None, description="Signs this version. An account signs as itself.")
    confirmed: list[Line] = Field([], description="Codes of the warnings that the signer has read.")


class DeletionRequest(Body):
    version: int = Field(ge=0)
    by: Line = ""
    reason: Line = ""


class Login(Body):
    """The token, or an account's name and password."""

    token: Secret | None = None
    name: Line = ""
    password: Secret = ""


class NewPassword(Body):
    old: Secret
    new: Secret


class SeenState(Body):
    """The state of a case that the sender had on screen."""

    version: int = Field(ge=0)
    revision: int


class OpenTab(Body):
    tab: Label
    case: Line | None = None
    name: Line = Field("", description="Shown for someone with no account.")


class Nodule(Body):
    descriptors: dict[Line, Line | list[Line]]
    size_mm: list[Annotated[float, Field(gt=0, lt=1000)]] | None = Field(None, max_length=3)
