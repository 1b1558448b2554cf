"""Documents as counts of their words."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cache
from itertools import count, repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from fastmeta.data.codes import is_missing
from fastmeta.data.interchange import loaded, without_index
from fastmeta.data.lazy import is_dask
from fastmeta.data.rebuild import unique_names
from fastmeta.errors import warn
from fastmeta.estimator import Estimator
from fastmeta.options import check_count

_ASCII_WORDS = re.compile(r"\w+", re.ASCII)


class BagOfWords(Estimator):
    """A sparse row of word counts for each document. It runs on the host.

    A document is a string, or a sequence of any hashable objects; a missing one is empty. Words
    outside the vocabulary are ignored.

    Parameters
    ----------
    vocabulary : sequence of distinct words, optional
        The columns, in order. With it, no ``fit`` is needed.
    max_features : int, optional
        Without a vocabulary, keep this many words. Columns go from the most frequent word to the
        rarest, and ties to the word that came first.
    binary : bool
        Give 1 for presence in place of counts.
    tokenizer : callable(str) -> words, optional
        By default a word is a run of letters, digits and underscores.
    lowercase : bool
        Whether a string is put in lower case before it is split.

    Attributes
    ----------
    vocabulary_ : dict from each word to its column

    Examples
    --------
    >>> import fastmeta as fm
    >>> bag = fm.preprocessing.BagOfWords(max_features=2)
    >>> bag.fit_transform(["To be or not to be", "Let it be"]).toarray()
    array([[2, 2],
           [1, 0]])
    >>> bag.vocabulary_
    {'be': 0, 'to': 1}
    """

    def __init__(
        self,
        vocabulary: Iterable[Hashable] | None = None,
        *,
        max_features: int | None = None,
        binary: bool = False,
        tokenizer: Callable[[str], Iterable[Hashable]] | None = None,
        lowercase: bool = True,
    ) -> None:
        self.vocabulary, self.max_features, self.binary = vocabulary, max_features, binary
        self.tokenizer, self.lowercase = tokenizer, lowercase

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.input_tags.sparse = False
        tags.requires_fit = self.vocabulary is None
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the vocabulary."""
        if self.vocabulary is None:
            self._learn(X)
        else:
            self.vocabulary_ = self._given()
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Like ``fit`` and then ``transform``, in one reading of the documents."""
        if self.vocabulary is not None:
            return self.fit(X).transform(X)
        return self._counts(*self._learn(X), len(self.vocabulary_))

    def transform(self, X: Any) -> Any:
        """A CSR array with a row for each document."""
        columns = self._columns()
        coded = self._coded(X, lambda words: map(columns.get, words, repeat(-1)))
        return self._counts(*coded, len(columns))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The words, as text."""
        return unique_names([str(word) for word in self._columns()])

    def _columns(self) -> dict[Hashable, int]:
        check_is_fitted(self)
        return self.vocabulary_ if hasattr(self, "vocabulary_") else self._given()

    def _given(self) -> dict[Hashable, int]:
        words: Any = self.vocabulary
        if self.max_features is not None:
            raise ValueError("Give vocabulary or max_features, not both.")
        if isinstance(words, str) or not isinstance(words, Iterable):
            raise TypeError(f"vocabulary must be a sequence of words; got {words!r}.")
        if isinstance(words, Mapping):
            if set(words.values()) != set(range(len(words))):
                raise ValueError("A vocabulary that is a dict must number its words 0, 1, 2, ...")
            words = sorted(words, key=words.__getitem__)
        columns: dict[Hashable, int] = {}
        for place, word in enumerate(sorted(words, key=repr) if isinstance(words, set) else words):
            if columns.setdefault(word, place) != place:
                raise ValueError(
                    f"The vocabulary repeats {word!r}, at {columns[word]:,} and {place:,}. "
                    "List each word once."
                )
        if not columns:
            raise ValueError("The vocabulary is empty.")
        texts = (word for word in columns if isinstance(word, str) and self.lowercase)
        if capital := next((word for word in texts if word != word.lower()), None):
            message = f"Text in lower case never holds {capital!r}. Pass lowercase=False."
            warn(message)
        return columns

    def _learn(self, X: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        if self.max_features is not None:
            check_count("max_features", self.max_features)
        seen: dict[Hashable, int] = defaultdict(count().__next__)
        codes, ends = self._coded(X, lambda words: map(seen.__getitem__, words))
        if not seen:
            raise ValueError("The documents hold no words, so there is no vocabulary.")
        kept = np.argsort(-np.bincount(codes), kind="stable")[: self.max_features]
        words, columns = list(seen), np.full(len(seen), -1, np.int32)
        columns[kept] = np.arange(len(kept))
        self.vocabulary_ = {words[code]: column for column, code in enumerate(kept.tolist())}
        return columns[codes], ends

    def _coded(
        self, X: Any, code: Callable[[Any], Iterator[int]]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The codes of all words in a row, and where each document ends among them."""
        codes, ends, split = array("i"), [0], self.tokenizer or _words
        for row, document in enumerate(_documents(X)):
            if isinstance(document, str):
                document = split(document.lower() if self.lowercase else document)
            elif not isinstance(document, Iterable) and is_missing(document):
                document = ()
            elif isinstance(document, bytes) or not isinstance(document, Iterable):
                raise TypeError(
                    f"Document {row:,} is of type {type(document).__name__}. "
                    "Give a string, or a sequence of words."
                )
            try:
                codes.extend(code(document))
            except TypeError as error:
                raise TypeError(f"Document {row:,}: words must be hashable ({error}).") from None
            ends.append(len(codes))
        return np.frombuffer(codes, np.intc), np.array(ends)

    def _counts(self, codes: NDArray[Any], ends: NDArray[Any], width: int) -> Any:
        # scikit-learn's trees and SVMs take 32-bit indices only.
        ends = ends.astype(np.int32 if len(codes) < 2**31 else np.int64)
        entries = (codes >= 0).astype(np.int64), np.maximum(codes, 0), ends
        counts = sparse.csr_array(entries, (len(ends) - 1, width))
        counts.eliminate_zeros()
        counts.sum_duplicates()
        if self.binary:
            counts.data[:] = 1
        return counts


def _words(text: str) -> list[str]:
    return (_ASCII_WORDS if text.isascii() else _any_words()).findall(text)


@cache
def _any_words() -> re.Pattern[str]:
    """Python's word characters lack the combining marks, which many scripts write vowels with."""
    marks = (c for c in map(chr, range(0x20000)) if unicodedata.category(c).startswith("M"))
    return re.compile(rf"[\w{''.join(marks)}]+")


def _documents(X: Any) -> Any:
    X = X.compute() if is_dask(X) else without_index(loaded(X))
    if hasattr(X, "columns"):
        if X.shape[1] != 1:
            raise ValueError(f"BagOfWords takes one column of documents, but X has {X.shape[1]}.")
        X = X.column(0) if hasattr(X, "column") else X[X.columns[0]]
    elif isinstance(X, str | bytes | Mapping) or not isinstance(X, Iterable):
        raise TypeError(
            f"BagOfWords takes a sequence of documents, not a {type(X).__name__}. "
            "Put a single document in a list."
        )
    elif isinstance(X, np.ndarray) and X.shape[1:] == (1,) and X.dtype.kind in "OUT":
        X = X[:, 0]
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(X, method):
            return getattr(X, method)()
    return X
