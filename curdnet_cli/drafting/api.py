"""The model as Python programs see it."""

from collections.abc import Iterable
from os import PathLike

from curdnet_cli.drafting.drafter import Drafter, Exam
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.drafting.results import Draft
from curdnet_cli.errors import CurdnetError
from curdnet_cli.model.bank import SimilarCase

Images = str | PathLike[str] | Iterable[str | PathLike[str]]


class Model:
    """Made by `curdnet_cli.load`. `images` are one case's files, or a folder that holds them."""

    def __init__(self, path: str | PathLike[str], *, device: str | None = None) -> None:
        self._drafter = Drafter.load(path, device)

    @property
    def id(self) -> str:
        return self._drafter.id

    @property
    def organs(self) -> list[str]:
        return list(self._drafter.organs)

    def generate(
        self, images: Images, *, organ: str | None = None, decode: str | None = None
    ) -> Draft:
        """Draft a report for a clinician to check. With no organ, the images tell it."""
        return self._drafter.draft(self._examine(images), DraftOptions(organ, decode))

    def retrieve(
        self, images: Images | None = None, k: int = 5, *, text: str | None = None
    ) -> list[SimilarCase]:
        """The training cases most like these images, or whose images best fit this text."""
        if images is not None and text is None:
            return self._drafter.similar(self._examine(images), k)
        if text is not None and images is None:
            return self._drafter.search(text, k)
        raise CurdnetError("Give either images or a text to retrieve by.")

    def _examine(self, images: Images) -> Exam:
        return self._drafter.examine([images] if isinstance(images, str | PathLike) else [*images])
