import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, datasets, linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import croton
from croton.compile.mode import NanGuardMode
from croton_kernels.cpu import jit
from croton_models import (
    ConvNetClassifier,
    KMeans,
    LogisticRegression,
    MLPClassifier,
    MLPRegressor,
    SparseCoding,
    SphericalKMeans,
    StackedDenoisingAutoencoder,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

BRIEF = dict(max_iter=10, learning_rate_init=0.03, hidden_layer_sizes=16, random_state=0)
SMALL = [
    KMeans(3, random_state=0),
    SphericalKMeans(3, random_state=0),
    SparseCoding(max_iter=2, transform_max_iter=5, random_state=0),
    LogisticRegression(),
    MLPClassifier(**BRIEF),
    MLPRegressor(**BRIEF),
    ConvNetClassifier(4, dropout=0, **BRIEF),
    StackedDenoisingAutoencoder(pretrain_iter=1, **BRIEF),
]
each_estimator = pytest.mark.parametrize("estimator", SMALL, ids=lambda e: type(e).__name__)


@pytest.fixture(scope="module")
def iris():
    x, y = datasets.load_iris(return_X_y=True)
    return StandardScaler().fit_transform(x), y


@each_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass(estimator):
    # Their many shapes would take minutes to compile. This mode interprets the rewritten graph.
    with croton.change_flags(mode=NanGuardMode(False, False, False)):
        results = check_estimator(estimator, on_fail=None)
    assert not [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]


@each_estimator
def test_a_pickled_copy_gives_the_same(estimator, iris):
    fitted = clone(estimator).fit(*iris)
    method = "predict" if hasattr(fitted, "predict") else "transform"
    expected = getattr(fitted, method)(iris[0])
    assert_array_equal(getattr(pickle.loads(pickle.dumps(fitted)), method)(iris[0]), expected)


@pytest.mark.parametrize("tol", [0, 1e-2])
def test_kmeans_ends_where_scikit_learns_does(tol):
    x = np.random.default_rng(0).normal(size=(600, 4))
    start = np.vstack([x[:2], [[50, 0, 0, 0]]])  # The last cluster begins empty.
    ours, theirs = (kind(3, init=start, tol=tol).fit(x) for kind in (KMeans, cluster.KMeans))
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.transform(x), theirs.transform(x))
    assert_allclose([ours.inertia_, -ours.score(x)], theirs.inertia_)


def test_kmeans_warns_of_too_few_distinct_rows():
    with pytest.warns(ConvergenceWarning, match="only 2 of the 3"):
        assert KMeans(3).fit(np.eye(4)[[0, 0, 1, 1]]).inertia_ == 0


@pytest.mark.parametrize(("classes", "intercept"), [(2, True), (3, True), (3, False)])
def test_logistic_regression_finds_scikit_learns_optimum(iris, classes, intercept):
    x, y = iris[0] * [1, 30, 0.1, 1] + 2, iris[1] % classes
    settings = dict(C=0.5, fit_intercept=intercept, tol=1e-7, max_iter=10_000)
    ours = LogisticRegression(**settings).fit(x, y)
    theirs = linear_model.LogisticRegression(**settings).fit(x, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=3e-3)
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-3)
    assert_allclose(ours.decision_function(x), theirs.decision_function(x), atol=1e-2)


def test_a_regressors_weights_are_in_the_targets_units(iris):
    x, y = iris[0], 1000 + 50 * iris[0][:, 0]
    model = MLPRegressor(**BRIEF).fit(x, y)
    hidden = np.maximum(0, x @ model.coefs_[0] + model.intercepts_[0])
    assert_allclose(model.predict(x), hidden @ model.coefs_[1][:, 0] + model.intercepts_[1], 1e-5)
    assert model.score(x, y) > 0.9


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_perceptron_stops_when_it_stalls(iris, early_stopping):
    model = MLPClassifier(16, tol=10, n_iter_no_change=3, early_stopping=early_stopping)
    assert model.fit(*iris).n_iter_ == 5


def test_divergence_names_the_parameter(iris):
    with pytest.raises(ValueError, match="lower learning_rate_init"):
        MLPRegressor(16, solver="sgd", learning_rate_init=1e6).fit(*iris)


def test_a_convnet_takes_images_or_their_flat_rows():
    digits = datasets.load_digits()
    model = ConvNetClassifier(8, **BRIEF | dict(learning_rate_init=0.01), dropout=0)
    flat = clone(model).fit(digits.data, digits.target).predict(digits.data)
    assert_array_equal(model.fit(digits.images, digits.target).predict(digits.images), flat)
    assert np.mean(flat == digits.target) > 0.9


def test_a_pipeline_is_searched_in_two_processes(iris):
    steps = make_pipeline(KMeans(3, random_state=0), MLPClassifier(**BRIEF))
    grid = {"mlpclassifier__learning_rate_init": [1e-9, 0.05]}
    search = GridSearchCV(steps, grid, cv=2, n_jobs=2, error_score="raise").fit(*iris)
    assert search.best_score_ > 0.7


@pytest.mark.parametrize(
    ("estimator", "change", "most"),
    [
        (SMALL[0], dict(tol=1e-2), 0),
        (SMALL[2], dict(alpha=0.3), 0),
        (SMALL[3], dict(C=3), 0),
        (SMALL[4], dict(learning_rate_init=0.001, alpha=0.1), 5),  # those that pick the batch
    ],
)
def test_other_rows_and_rates_reuse_the_kernels(estimator, change, most, iris, monkeypatch):
    clone(estimator).fit(*iris)
    compiled, compile_kernel = [], jit.object_code
    monkeypatch.setattr(jit, "object_code", lambda *a: compiled.append(a) or compile_kernel(*a))
    clone(estimator).set_params(**change).fit(iris[0][7:], iris[1][7:])
    assert len(compiled) <= most


def test_only_the_estimators_need_scikit_learn():
    script = (
        "import sys; sys.modules['sklearn'] = None\n"
        "from croton_models import *\n"
        "import croton_models.cli.cluster_job, croton_models.cli.feature_job\n"
        "from croton_models import KMeans"
    )
    failure = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert failure.endswith("the estimators need scikit-learn: pip install scikit-learn\n")
