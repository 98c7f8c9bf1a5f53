"""Names that differ only in how they were typed."""

import logging
import unicodedata
from collections import Counter
from dataclasses import replace
from itertools import chain

import numpy as np

from croton_models.data.examples import Splits

log = logging.getLogger(__name__)


def fold(text: object) -> str:
    """The spelling under which names and categories are compared."""
    text = " ".join(unicodedata.normalize("NFKC", str(text)).split())
    is_code = len(set(text.casefold())) == 1  # "a" and "A" often differ, as do "Aa" and "AA".
    return text if is_code else text.casefold()


def with_unified_labels(splits: Splits) -> Splits:
    """Labels that differ only in case or spacing are one class, under its commonest spelling."""
    texts = {
        name: split.targets.tolist()
        for name, split in splits.items()
        if split.targets is not None and split.targets.dtype.kind in "OU"
        if split.targets.ndim == 1
    }
    counts = Counter(filter(None, chain.from_iterable(texts.values())))
    commonest: dict[str, str] = {}
    corrections = {}
    for label, count in counts.most_common():
        usual = commonest.setdefault(fold(label).replace(" ", ""), label)
        if usual != label:
            log.warning("reading the label %r as %r in %d row(s)", label, usual, count)
            corrections[label] = usual
    for name, labels in texts.items() if corrections else ():
        targets = np.array([corrections.get(label, label) for label in labels], object)
        splits = splits | {name: replace(splits[name], targets=targets)}
    return splits
