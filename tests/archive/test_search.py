import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curdnet_cli.archive.search import TextIndex, VectorIndex


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("囊肿", ["zh"]),
        ("肾", ["zh"]),
        ("囊肿　左肾", ["zh"]),
        ("囊肿 右肾", []),
        ("ＣＹＳＴ", ["en"]),
        ("us-7", ["en"]),
        ("50%", ["en"]),
        ("%", ["en"]),
        ("_", []),
        ('" OR *', []),
        ("  ", ["en", "zh"]),
    ],
)
def test_text_search(query, expected):
    index = TextIndex()
    index.put("zh", "左肾上极见囊肿一枚。", None)
    index.put("en", "The cyst has shrunk by 50%.", "US-7")
    assert index.find(query, slice(None)) == (len(expected), expected)


ALPHABET = "ab肝囊1._， "
GROUPS = st.integers(1, 3)


@given(
    st.lists(st.tuples(st.sampled_from("uvwxyz"), st.none() | st.text(ALPHABET), GROUPS)),
    st.lists(st.text(ALPHABET, max_size=4), min_size=5),
    st.sampled_from([1, 2]),
)
def test_text_index_agrees_with_a_plain_scan(steps, queries, wanted):
    index, plain = TextIndex(), {}
    for key, text, groups in steps:
        plain.pop(key, None)
        if text is None:
            index.remove(key)
        else:
            index.put(key, text, groups=groups)
            plain[key] = text, groups
    for query in queries:
        expected = [
            key
            for key, (text, groups) in reversed(plain.items())
            if wanted & groups and all(word in text for word in query.split())
        ]
        assert index.find(query, slice(2), wanted) == (len(expected), expected[:2])


@given(st.lists(st.tuples(st.integers(0, 40), st.booleans()), max_size=120))
def test_vector_index_agrees_with_a_plain_dictionary(steps):
    random = np.random.default_rng(0)
    index, plain = VectorIndex(), {}
    for number, is_removal in [(n, False) for n in range(20)] + steps:
        key = str(number)
        if is_removal:
            index.remove(key)
            plain.pop(key, None)
        else:
            plain[key] = random.standard_normal(8, np.float32)
            index.put(key, plain[key])
    query = random.standard_normal(8, np.float32)
    assert list(index.nearest(query, 5)) == sorted(plain, key=lambda k: -plain[k] @ query)[:5]
