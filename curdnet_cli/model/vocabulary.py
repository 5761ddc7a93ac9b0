"""The generator's tokens: whole words, and phrases of them.

A word carries the white space before it, so joining words gives natural text. Since no token
splits a word, a consensus can count word n-grams without loading a segmenter.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from curdnet_cli.text.sentences import PLACEHOLDER
from curdnet_cli.text.words import Segmenter

Words = tuple[str, ...]

END, UNKNOWN = 0, 1
_SPECIAL = 2
_LONGEST_PHRASE = 24
_SENTENCE_ENDS = frozenset("。；！？.;!?")
_WORD = re.compile(rf"\s?(?:{PLACEHOLDER.pattern}|[^\W_]+|\S)")
_FIRST_SYMBOL = 0x20000  # BPE works on characters, so each word stands in as one from here up


def split_words(text: str, segmenter: Segmenter) -> Words:
    text = re.sub(r"\s+", lambda gap: "\n" if "\n" in gap[0] else " ", text.strip())
    if segmenter.language != "zh":
        return tuple(_WORD.findall(text))
    words, start = [], 0
    for word in segmenter.words(text):
        end = text.index(word, start) + len(word)
        words.append(text[start:end])
        start = end
    return tuple(words)


class Vocabulary:
    def __init__(self, phrases: Iterable[Sequence[str]] = ()) -> None:
        self.phrases = [tuple(phrase) for phrase in phrases]
        self._ids = {phrase: i for i, phrase in enumerate(self.phrases, _SPECIAL)}

    def __len__(self) -> int:
        return len(self.phrases) + _SPECIAL

    def keeping(self, is_shared: Callable[[Words], bool]) -> "Vocabulary":
        """The other tokens keep their ids and lose their text."""
        return Vocabulary(phrase if is_shared(phrase) else () for phrase in self.phrases)

    def extended(
        self, reports: Sequence[Words], phrases: int, is_shared: Callable[[Words], bool]
    ) -> "Vocabulary":
        """This vocabulary, then the new words of `reports` and up to `phrases` learned phrases."""
        counts = Counter(word for report in reports for word in report)
        words = sorted(counts, key=lambda word: (-counts[word], word))
        learned = [(word,) for word in words] + _learn_phrases(reports, words, phrases)
        new = (phrase for phrase in learned if phrase not in self._ids and is_shared(phrase))
        return Vocabulary([*self.phrases, *new])

    def encode(self, words: Words) -> list[int]:
        """Take the longest phrase at each place."""
        tokens, start = [], 0
        while start < len(words):
            end = min(start + _LONGEST_PHRASE, len(words))
            while end > start + 1 and words[start:end] not in self._ids:
                end -= 1
            tokens.append(self._ids.get(words[start:end], UNKNOWN))
            start = end
        return tokens

    def word_ids(self, words: Words) -> list[int]:
        return [self._ids.get((word,), UNKNOWN) for word in words]

    def decode(self, tokens: Iterable[int]) -> Words:
        return tuple(
            w for token in tokens if token >= _SPECIAL for w in self.phrases[token - _SPECIAL]
        )


def _learn_phrases(reports: Sequence[Words], words: Sequence[str], limit: int) -> list[Words]:
    """Byte-pair merges over words, within sentences."""
    if not limit:
        return []
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    symbols = {
        word: chr(_FIRST_SYMBOL + i) + " " * (word.strip() in _SENTENCE_ENDS)
        for i, word in enumerate(words)
    }
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    trainer = trainers.BpeTrainer(
        vocab_size=len(words) + limit,
        min_frequency=5,
        max_token_length=_LONGEST_PHRASE,
        show_progress=False,
    )
    tokenizer.train_from_iterator(("".join(map(symbols.__getitem__, r)) for r in reports), trainer)
    merged = sorted(token for token in tokenizer.get_vocab() if len(token) > 1)
    return [tuple(words[ord(symbol) - _FIRST_SYMBOL] for symbol in token) for token in merged]
