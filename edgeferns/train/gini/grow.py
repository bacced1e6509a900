"""Growing a tree, one level at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.train.gini.categories import best_subset, score
from edgeferns.train.gini.lists import best_splits, bitmaps, partition, presort, send_left
from edgeferns.train.gini.tree import CODES, Tree

SplitSearch = Callable[[NDArray[Any], NDArray[np.bool_]], tuple[int, int] | None]

_QUESTION = np.dtype(
    [("feature", np.int64), ("threshold", float), ("missing_left", bool), ("subset", np.int64)]
)
_LEAF = np.array((-1, np.nan, False, -1), _QUESTION)


class Grower:
    """Splits every node that holds two classes and has a valid split, as deep as allowed."""

    def __init__(
        self,
        X: NDArray[np.float32],
        y: NDArray[np.intp],
        categorical: NDArray[np.bool_],
        search: SplitSearch | None,
    ) -> None:
        # A numeric feature with missing values is two attributes: one sorts them last, one first.
        missing = np.isnan(X.T)
        twins = np.flatnonzero(missing.any(axis=1) & ~categorical)
        self._features = np.append(np.arange(X.shape[1]), twins)
        self._columns = np.ascontiguousarray(X.T[self._features])
        self._columns.clip(*np.finfo(np.float32).max * np.array([-1, 1], "f"), out=self._columns)
        fills = np.append(np.where(categorical, CODES - 1, np.inf), np.full(len(twins), -np.inf))
        np.copyto(self._columns, fills[:, None], where=missing[self._features])

        self._numeric = np.flatnonzero(~categorical[self._features])
        self._categorical = np.flatnonzero(categorical)
        self._y, self._search = y, search
        self._lists = presort(self._columns, y)
        self._goes_left = np.zeros(len(y), bool)
        self._subsets: list[NDArray[np.bool_]] = []

    def grow(self, max_depth: int | None) -> Tree:
        spans, totals = np.array([[0, len(self._y)]]), np.bincount(self._y)[None]
        levels: list[tuple[NDArray[Any], NDArray[Any]]] = []
        while len(spans):
            questions = np.full(len(spans), _LEAF)
            mixed = (np.count_nonzero(totals, axis=1) > 1) & (len(levels) != max_depth)
            questions[mixed] = self._split(spans[mixed], totals[mixed])
            levels.append((questions, totals))

            parents = questions["feature"] >= 0
            spans, totals = spans[parents], totals[parents]
            lefts = partition(self._lists, spans, self._goes_left, totals.shape[1])
            middles = spans[:, 0] + lefts.sum(axis=1)
            spans = np.column_stack([spans[:, 0], middles, middles, spans[:, 1]]).reshape(-1, 2)
            totals = np.hstack([lefts, totals - lefts]).reshape(-1, totals.shape[1])

        questions, counts = map(np.concatenate, zip(*levels, strict=True))
        parents = questions["feature"] >= 0
        return Tree(
            **{name: questions[name].copy() for name in _QUESTION.names or ()},
            left=np.where(parents, 2 * np.cumsum(parents) - 1, -1),
            counts=counts,
            subsets=np.array(self._subsets, bool).reshape(-1, CODES),
            depth=len(levels) - 1,
        )

    def _split(self, spans: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
        """Choose each node's question, and note its rows' sides."""
        if self._search is None or not len(self._numeric):
            splits = best_splits(self._lists, self._numeric, spans, totals)
        else:
            answers = [self._ask(self._search, *span) for span in spans]
            splits = np.array(answers, np.int64).reshape(-1, 2)
        send_left(self._lists, spans, splits, self._goes_left)
        questions, found = np.full(len(spans), _LEAF), splits[:, 0] >= 0
        questions[found] = self._thresholds(*spans[found].T, *splits[found].T)
        if len(self._categorical):
            for node, (start, end) in enumerate(spans):
                questions[node] = self._try_categories(start, end, totals[node], questions[node])
        return questions

    def _ask(self, search: SplitSearch, start: int, end: int) -> tuple[int, int]:
        labels, marks = bitmaps(self._lists[self._numeric, start:end])
        split = search(labels, marks)
        if split is None:
            return -1, 0
        attribute, position = split
        inside = 0 <= attribute < len(marks) and 0 < position < end - start
        require(
            inside and marks[attribute, position - 1],
            f"split_search chose {split}, which is no valid split",
        )
        return self._numeric[attribute], position

    def _thresholds(self, starts: Any, ends: Any, attributes: Any, positions: Any) -> NDArray[Any]:
        places = [starts, starts + positions - 1, starts + positions, ends - 1]
        rows = self._lists[attributes, places] >> 32
        first, below, above, last = self._columns[attributes, rows].astype(np.float64)
        questions = np.full(len(starts), _LEAF)
        questions["feature"] = self._features[attributes]
        # Where only the missing values go left, even minus infinity must go right.
        questions["threshold"] = np.where(below == -np.inf, np.nan, (below + above) / 2)
        # If the node saw no missing value, one takes the larger side.
        larger = (last < np.inf) & (2 * positions > ends - starts)
        questions["missing_left"] = (first == -np.inf) | larger
        return questions

    def _try_categories(self, start: int, end: int, total: NDArray[Any], question: Any) -> Any:
        """The best categorical question if it beats this one, or else this one."""
        rows = self._lists[0, start:end] >> 32
        y, members = self._y[rows], None
        left = np.bincount(y[self._goes_left[rows]], minlength=len(total))
        bar = score(left, total) if question["feature"] >= 0 else 0
        for feature in self._categorical:
            codes = self._columns[feature, rows].astype(np.intp)
            if (found := best_subset(codes, y, len(total))) and found[0] > bar:
                bar, members = found[0], np.bincount(found[1], minlength=CODES).astype(bool)
                question = (feature, np.nan, members[-1], len(self._subsets))
                self._goes_left[rows] = members[codes]
        if members is not None:
            self._subsets.append(members)
        return question
