import pytest
from hypothesis import given
from hypothesis import strategies as st

from curdnet_cli.model.vocabulary import UNKNOWN, Vocabulary, split_words
from curdnet_cli.text.sentences import PLACEHOLDER
from curdnet_cli.text.words import Segmenter

PIECES = [
    "左叶",
    "结节",
    "，",
    "。",
    "_2DS_",
    "_Loc_",
    "_LocR_",
    "_r_",
    "CDFI",
    "mass",
    " ",
    "\n",
    "-",
    ".",
]
texts = st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip)


@pytest.mark.parametrize("language", ["zh", "en"])
@given(reports=st.lists(texts, min_size=1, max_size=6))
def test_reports_come_back_as_written_with_placeholders_whole(language, reports):
    words = [split_words(report, Segmenter(language)) for report in reports]
    vocabulary = Vocabulary().extended(words * 5, 20, bool)
    for report, own in zip(reports, words, strict=True):
        assert vocabulary.decode(vocabulary.encode(own)) == own
        assert "".join(own).split() == report.split()
        whole = [word.strip() for word in own if PLACEHOLDER.fullmatch(word.strip())]
        assert whole == PLACEHOLDER.findall(report)


def test_phrases_shorten_reports_and_stop_at_sentence_ends():
    words = split_words("No mass is seen. The skin is normal.", Segmenter("en"))
    vocabulary = Vocabulary().extended([words] * 5, 100, bool)
    phrases = ["".join(vocabulary.decode([token])) for token in vocabulary.encode(words)]
    assert phrases == ["No mass is seen.", " The skin is normal."]


def test_extending_keeps_every_token_id():
    old = Vocabulary().extended([("a", " b")] * 5, 10, bool)
    new = old.extended([("c", " b")] * 9, 10, bool)
    assert new.phrases[: len(old.phrases)] == old.phrases
    assert UNKNOWN in old.encode(("c",))
    assert UNKNOWN not in new.encode(("c",))
