import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from croton_models import InputError, fit
from croton_models.architectures import build_network
from croton_models.data import Dataset, Examples, prepare, read
from croton_models.data.features import Pixels
from croton_models.data.targets import Classes
from croton_models.model import Score
from croton_models.progress import Progress
from croton_models.recipes import choose_recipe
from croton_models.training import Training

POINTS = np.random.default_rng(0).uniform(-1, 1, (300, 2))
SAME_SIGN = np.where(POINTS.prod(axis=1) > 0, "same", "opposite")


@pytest.fixture(scope="module")
def like_mnist(digits):
    return replace(prepare(digits), is_mnist=True)


def epochs_run(errors, patience, steps=10):
    progress = Progress()
    while not progress.is_out_of_patience(patience, steps):
        error = errors[min(len(progress.history), len(errors) - 1)]
        progress.record(0.0, Score(error, 0.0), steps, break_ties=False)
    return len(progress.history), progress.best_epoch


def test_only_a_clear_improvement_doubles_the_patience():
    assert epochs_run([0.5], patience=4) == (4, 1)
    assert epochs_run([0.5, 0.5, 0.5, 0.499], patience=4) == (4, 4)
    assert epochs_run([0.5, 0.5, 0.5, 0.4], patience=4) == (7, 4)


def test_the_published_recipe_is_plain_descent_on_batches_in_order(like_mnist):
    training = Training(choose_recipe("logreg", like_mnist, epochs=1), like_mnist)
    x, y = like_mnist.train.inputs.reshape(-1, 784) / 256, np.eye(10)[like_mnist.train.targets]
    w, b = np.zeros((784, 10)), np.zeros(10)
    for start in range(0, len(x) - 599, 600):
        rows = slice(start, start + 600)
        odds = np.exp(x[rows] @ w + b)
        slope = (odds / odds.sum(axis=1, keepdims=True) - y[rows]) / 600
        w, b = w - 0.13 * x[rows].T @ slope, b - 0.13 * slope.sum(axis=0)
    np.testing.assert_allclose(training.run().network.get_weights()["1.w"], w, atol=1e-6)


def test_every_row_counts_outside_the_published_recipes(like_mnist):
    def counted(**options):
        training = Training(choose_recipe("logreg", like_mnist, **options), like_mnist)
        return len(training.counted(like_mnist.test))

    assert (counted(), counted(seed=3), counted(rate=0.1)) == (600, 600, 1000)


def test_another_optimiser_brings_its_own_rate(like_mnist):
    assert choose_recipe("lenet", like_mnist, optimiser="adam").rate == 0.001
    assert choose_recipe("mlp", like_mnist, layers=3, units=(7,)).units == (7, 7, 7)


def test_an_mlp_learns_what_a_line_cannot():
    accuracy = {
        name: np.mean(fit(name, POINTS, SAME_SIGN, epochs=40).predict(POINTS) == SAME_SIGN)
        for name in ("logreg", "mlp")
    }
    assert accuracy["logreg"] < 0.75
    assert accuracy["mlp"] > 0.9


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_regression_on_a_data_frame_answers_in_the_units_of_the_target(loss):
    table = pd.DataFrame({"x": POINTS[:, 0], "signs": SAME_SIGN})
    y = 5e6 + 1000 * table.x + 500 * (table.signs == "same")
    model = fit("mlp", table, y, loss=loss, epochs=20, validation=0)
    copy = pickle.loads(pickle.dumps(model))
    assert abs(model.predict(table) - y).mean() < 50
    np.testing.assert_array_equal(copy.predict(table), model.predict(table))


def test_the_best_epoch_is_the_one_kept():
    noise = np.random.default_rng(1).integers(0, 2, len(POINTS))
    data = prepare({"train": Examples(POINTS, noise)})
    training = Training(choose_recipe("mlp", data, epochs=12), data)
    model = training.run()
    errors = [entry["validation_error"] for entry in training.progress.history]
    assert model.score(data.valid).error == min(errors) < errors[-1]


def test_pretraining_lowers_each_layers_cost_before_fine_tuning(digits):
    data = prepare(digits, labels=200)
    recipe = choose_recipe("sda", data, units=(64, 32), pretrain_epochs=2, epochs=30, rate=0.01)
    training = Training(recipe, data)
    model = training.run()
    for stage in training.stages[:2]:
        first, second = (entry["training_cost"] for entry in stage.progress.history)
        assert second < first
    assert model.score(data.test).error < 0.5


def test_the_sparsity_penalty_quietens_the_units(digits):
    images = digits["test"].inputs
    dense, sparse = (
        fit("da", images, units=(20,), epochs=5, sparsity=weight).transform(images).mean()
        for weight in (0.0, 10.0)
    )
    assert sparse < dense / 2


def test_autoencoders_take_ink_as_probabilities_and_photographs_as_numbers(digits, swatches):
    def is_bounded(splits):
        data = prepare(splits, supervised=False)
        return build_network(choose_recipe("da", data), data).layers[-1].bounded

    assert is_bounded(digits)
    assert not is_bounded(read(swatches))


def test_alexnet_has_its_full_size_at_a_thousand_classes():
    rows = Examples(np.zeros((1, 3, 227, 227), np.uint8))
    data = Dataset(Pixels((3, 227, 227), (0,), (1,)), Classes(tuple(range(1000))), rows)
    network = build_network(choose_recipe("alexnet", data), data)
    assert sum(param.get_value(borrow=True).size for param in network.params) == 60_965_224


def test_a_narrow_alexnet_learns(swatches):
    data = prepare(read(swatches))
    recipe = choose_recipe(
        "alexnet", data, filters=(16,) * 5, units=(64, 64), epochs=150, rate=0.02
    )
    assert Training(recipe, data).run().score(data.test).error == 0


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("MLP", {}, "model must be one of logreg"),
        ("mlp", {"loss": "mae"}, "loss must be one of squared, absolute"),
        ("mlp", {"task": "regression"}, "task must be classify or regress"),
        ("mlp", {"optimiser": "Adam"}, "optimiser must be one of"),
        ("mlp", {"lr": 0.1}, "no option 'lr'; there are .*rate"),
        ("mlp", {"epochs": 0}, "epochs must be above 0"),
    ],
)
def test_a_misspelt_option_is_never_a_default(model, options, words):
    with pytest.raises(InputError, match=words):
        fit(model, np.eye(20), np.arange(20) % 2, **options)


def test_one_number_of_units_is_one_layer():
    assert fit("mlp", np.eye(20), np.arange(20) % 2, units=7, epochs=1).network.layers[0].units == 7


def test_pandas_targets_may_be_missing_or_boxed():
    labels = pd.Series(["a", "b"] * 10, dtype="string").mask(np.arange(20) < 2)
    assert fit("logreg", np.eye(20), labels, epochs=1).target.labels == ("a", "b")
    numbers = pd.Series([None, *np.linspace(0, 1, 19)], dtype=object)
    assert fit("logreg", np.eye(20), numbers, epochs=1).metric == "root mean squared error"


def test_rows_after_the_last_whole_batch_get_their_turn_without_shuffling():
    model = fit("logreg", np.eye(5), [0, 0, 0, 0, 1], validation=0, batch=4, shuffle=False)
    assert model.predict(np.eye(5)).tolist() == [0, 0, 0, 0, 1]
