"""The words that reports are scored on, whatever tokens a model uses."""

import hashlib
import logging
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from curdnet_cli.storage.cache import cache_folder
from curdnet_cli.text.sentences import PLACEHOLDER

_AROUND_PLACEHOLDERS = re.compile(f"({PLACEHOLDER.pattern})")
# jieba never joins across these marks, so cutting at them first changes no word.
_CLAUSE = re.compile(r"[^，。；]+|[，。；]")


class Segmenter:
    """jieba's words for Chinese, and sacrebleu's `13a` tokens in lower case for other languages.

    Punctuation is kept, white space is dropped, and a placeholder is always one word.
    """

    def __init__(self, language: str, dictionary: Sequence[str] = ()) -> None:
        self.language = language
        self.dictionary = tuple(line.strip() for line in dictionary if line.strip())

    def words(self, text: str) -> list[str]:
        cut = _jieba(self.dictionary) if self.language == "zh" else _thirteen_a()
        words: list[str] = []
        for place, part in enumerate(_AROUND_PLACEHOLDERS.split(" ".join(text.split()))):
            words.extend([part] if place % 2 else cut(part))
        return words

    @property
    def signature(self) -> str:
        if self.language != "zh":
            return "tok:13a|case:lower"
        digest = hashlib.sha256("\n".join(self.dictionary).encode()).hexdigest()[:8]
        return f"tok:jieba-0.42.1|dict:{digest if self.dictionary else 'none'}"


@lru_cache(maxsize=1)
def _thirteen_a() -> Callable[[str], Iterable[str]]:
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    tokenize = Tokenizer13a()
    return lambda text: tokenize(text.lower()).split()


@lru_cache(maxsize=2)
def _jieba(dictionary: tuple[str, ...]) -> Callable[[str], Iterable[str]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # jieba's source predates strict escapes in patterns
        import jieba

    jieba.setLogLevel(logging.CRITICAL)
    # A tokenizer of our own, so that no other user of jieba in this process changes the scores.
    tokenizer = jieba.Tokenizer()
    tokenizer.tmp_dir = str(cache_folder("jieba"))
    tokenizer.initialize()
    for line in dictionary:
        word, frequency, _ = jieba.re_userdict.match(line).groups()
        tokenizer.add_word(word, frequency)

    @lru_cache(maxsize=1 << 16)  # reports repeat the same few thousand clauses
    def cut_clause(clause: str) -> tuple[str, ...]:
        return tuple(word for word in tokenizer.cut(clause) if not word.isspace())

    return lambda text: (word for clause in _CLAUSE.findall(text) for word in cut_clause(clause))
