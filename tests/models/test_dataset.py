import numpy as np
import pytest

from croton_models import InputError
from croton_models.data import Examples, prepare
from croton_models.data.targets import Classes, Quantities, kind_of_target

SORTED = Examples(1e9 + np.arange(200.0)[:, None], np.repeat([7, 8, 9], [140, 40, 20]))


def test_missing_splits_are_stratified_shuffled_and_disjoint():
    data = prepare({"train": SORTED})
    assert np.bincount(data.valid.targets).tolist() == [21, 6, 3]
    assert np.bincount(data.test.targets).tolist() == [21, 6, 3]
    assert len(set(data.train.targets[:10])) > 1
    assert len(np.unique([*data.train.inputs, *data.valid.inputs, *data.test.inputs])) == 200


def test_splits_follow_the_seed():
    first, again, other = (prepare({"train": SORTED}, seed=seed).checksum() for seed in (1, 1, 2))
    assert first == again != other


def test_statistics_come_from_the_training_split_alone():
    data = prepare({"train": SORTED, "test": Examples(SORTED.inputs + 1e4, SORTED.targets)})
    assert data.train.inputs.mean() == pytest.approx(0, abs=1e-6)
    assert data.train.inputs.std() == pytest.approx(1, abs=1e-6)
    assert data.test.inputs.min() > 100


def test_few_labels_cover_every_class_and_free_the_other_rows():
    data = prepare({"train": SORTED}, labels=3, unlabelled=SORTED.inputs[:5])
    assert sorted(data.train.targets) == [0, 1, 2]
    assert len(data.all_training_inputs) == 145


@pytest.mark.parametrize(
    ("splits", "options", "cause"),
    [
        ({"train": SORTED}, dict(labels=2), "needs 3, one of each class"),
        ({"train": SORTED}, dict(labels=141), "only 140 rows"),
        ({"train": SORTED.take(np.s_[:50])}, {}, "every training row has the class 7"),
        ({"train": SORTED.take(np.s_[:180]), "test": SORTED}, {}, "class 9 is in the held-out"),
        ({"train": SORTED.take(np.s_[:2])}, {}, "too few rows"),
        ({"train": Examples(SORTED.inputs)}, {}, "no targets"),
        ({"test": SORTED}, {}, "no training split"),
    ],
)
def test_unusable_data_is_refused(splits, options, cause):
    with pytest.raises(InputError, match=cause):
        prepare(splits, **options)


@pytest.mark.parametrize(
    ("values", "task", "kind"),
    [
        (["a", "b"], None, Classes),
        ([-1.0, 1.0], None, Classes),
        (range(100), None, Classes),
        (range(18, 90), None, Quantities),
        ([0.5, 1.0], None, Quantities),
        ([0.5, 1.0], "classify", Classes),
        ([1, 2, 3], "regress", Quantities),
    ],
)
def test_the_target_decides_the_task(values, task, kind):
    assert kind_of_target(np.tile(values, 5), task) is kind
