"""The model as Python programs see it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path

from curdnet_cli.drafting.drafter import Drafter
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.drafting.results import AskedLesion, Draft
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.in_memory import Pictures, as_files
from curdnet_cli.model.bank import SimilarCase
from curdnet_cli.wording.exam_list import ListedLesion, read_list
from curdnet_cli.wording.template_file import read_templates


class Model:
    """Made by `curdnet_cli.load`.

    `images` are one case's files, a folder that holds them, PIL images or arrays.
    """

    def __init__(self, path: str | PathLike[str], *, device: str | None = None) -> None:
        self._drafter = Drafter.load(path, device)

    @property
    def id(self) -> str:
        return self._drafter.id

    @property
    def organs(self) -> list[str]:
        return list(self._drafter.organs)

    def generate(
        self,
        images: Pictures,
        *,
        organ: str | None = None,
        decode: str | None = None,
        side: str | None = None,
        history: str | None = None,
        language: str | None = None,
    ) -> Draft:
        """Draft a report for a clinician to check. With no organ, the images tell it."""
        options = DraftOptions(organ, decode, side, history, language)
        with as_files(images) as files:
            draft = self._drafter.draft(self._drafter.examine(list(files)), options)
        names = {str(path): name for path, name in files.items()}
        lesions = [replace(x, image=names.get(x.image, x.image)) for x in draft.lesions]
        to_check = [
            replace(x, image=names.get(x.image, x.image)) if isinstance(x, AskedLesion) else x
            for x in draft.to_check
        ]

        def named(listed: list[ListedLesion]) -> list[ListedLesion]:
            return [
                replace(x, views=[replace(v, image=names.get(v.image, v.image)) for v in x.views])
                for x in listed
            ]

        stated, asked = named(draft.lesion_list), named(draft.candidates)
        return replace(
            draft, lesions=lesions, to_check=to_check, lesion_list=stated, candidates=asked
        )

    def rewrite(self, corrected: Draft | Mapping[str, object]) -> Draft:
        """Write a report again from a draft whose list was corrected, or from its JSON."""
        document = asdict(corrected) if isinstance(corrected, Draft) else corrected
        return self._drafter.rewrite(read_list(document))

    def use_templates(self, path: str | PathLike[str]) -> None:
        """Write in a department's own report templates from now on."""
        self._drafter.use_templates(read_templates(Path(path)))

    def retrieve(
        self,
        images: Pictures | None = None,
        k: int = 5,
        *,
        text: str | None = None,
        lesion: int | None = None,
    ) -> Sequence[SimilarCase]:
        """The training cases most like these images, or whose images best fit this text.

        With the number of a `lesion` in the images' draft, it is the cases' lesions that are alike.
        """
        if images is not None and text is None:
            with as_files(images) as files:
                exam = self._drafter.examine(list(files))
                if lesion is None:
                    return self._drafter.similar(exam, k)
                return self._drafter.similar_lesions(exam, lesion, k)
        if text is not None and images is None and lesion is None:
            return self._drafter.search(text, k)
        raise CurdnetError(
            "Give either images, with or without a lesion, or a text to retrieve by."
        )
