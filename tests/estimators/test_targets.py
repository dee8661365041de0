"""Counts, amounts, shares, heaps, censoring and ranks, as a user meets them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    RestartEnsemble,
    metrics,
)
from skbayesbp._families.support import Support
from skbayesbp.inspection import summary
from skbayesbp.likelihoods import Beta, Gamma, Gaussian, Hurdle, Mixture, NegativeBinomial
from skbayesbp.plot import IntervalCalibrationDisplay, PredictionBandDisplay

from support import finite_differences, mostly_zeros, with_gaps


def problem(name, n_rows, seed=0):
    """Return X, y, the per-row arguments, and the mean log score of an oracle."""
    random = np.random.RandomState(seed)
    X = random.uniform(-2, 2, (n_rows, 2))
    f, chance, arguments = np.sin(1.5 * X[:, 0]), special.expit(X[:, 1]), {}
    is_other = random.rand(n_rows) < chance
    if name == "counts":
        arguments["exposure"] = random.uniform(0.5, 4, n_rows)
        truth = stats.nbinom(3, 3 / (3 + arguments["exposure"] * np.exp(1 + f)))
        return X, (y := truth.rvs(random_state=random)), arguments, truth.logpmf(y).mean()
    if name == "modes":
        y = np.where(is_other, f + 2, -f - 2) + 0.3 * random.randn(n_rows)
        each = stats.norm.pdf(y, [f + 2, -f - 2], 0.3)
        return X, y, arguments, np.log(chance * each[0] + (1 - chance) * each[1]).mean()
    shape = 6 * np.exp(X[:, 1] * (name == "amounts") / 2)
    truth = stats.gamma(shape, scale=np.exp(f) / shape)
    if name == "shares":
        truth = stats.beta(10 * special.expit(f), 10 * special.expit(-f))
    logs = truth.logpdf(y := truth.rvs(random_state=random))
    if name == "times":
        arguments["censored"] = y > (limits := random.exponential(3, n_rows))
        y, logs = np.minimum(y, limits), np.where(y > limits, truth.logsf(limits), logs)
    elif name != "amounts":
        y = np.where(is_other, name == "shares", y)
        logs = np.where(is_other, np.log(chance), logs + np.log1p(-chance))
    return X, y, arguments, logs.mean()


NOISES = {
    "counts": "negative_binomial",
    "amounts": Gamma(varying=True),
    "zeros": "hurdle",
    "shares": "beta",
    "times": "gamma",
    "modes": Mixture(2),
}


def of_predictions(arguments, rows=slice(None)):
    return {name: values[rows] for name, values in arguments.items() if name == "exposure"}


@pytest.mark.parametrize("name", NOISES)
class TestEveryFamily:
    @pytest.mark.parametrize(
        "model",
        [
            BayesianMLPRegressor(6, activation="tanh", random_state=0),
            BayesianMLPRegressor(24, solver="adam", max_iter=25, random_state=0),
            BayesianBasisRegressor("spline"),
        ],
        ids=["network", "wide", "basis"],
    )
    def test_learns_nearly_what_an_oracle_knows(self, name, model):
        (X, y, given, _), (X_new, y_new, new, best) = problem(name, 600), problem(name, 1000, 1)
        model = clone(model).set_params(noise=NOISES[name]).fit(with_gaps(X, 0.01), y, **given)
        assert model.log_predictive_density(X_new, y_new, **new).mean() > best - 0.12
        if name != "times":
            display = IntervalCalibrationDisplay.from_estimator(model, X_new, y_new, **new)
            assert_allclose(display.observed, display.nominal, atol=0.09)

    def test_weights_are_repeats_in_any_order(self, name):
        (X, y, given, _), weights = problem(name, 60), np.arange(60) % 3
        rows = np.random.RandomState(0).permutation(np.repeat(np.arange(60), weights))
        model = BayesianMLPRegressor(2, noise=NOISES[name], tol=0.05, random_state=0)
        repeated = clone(model).fit(X[rows], y[rows], **{k: v[rows] for k, v in given.items()})
        assert model.fit(X, y, weights, **given).log_evidence_ == repeated.log_evidence_

    def test_draws_covariances_and_slopes_agree(self, name):
        X, y, given, _ = problem(name, 150)
        model, few = BayesianMLPRegressor((), noise=NOISES[name]).fit(X, y, **given), X[[0, 0, 1]]
        new = of_predictions(given, slice(3))
        mean, covariance = model.predict(few, return_cov=True, **new)
        draws, functions = (model.sample_y(few, 40_000, noise=n, **new) for n in (True, False))
        assert_allclose((draws.mean(axis=1) - mean) / draws.std(axis=1), 0, atol=0.03)
        assert_allclose(draws.var(axis=1), np.diag(covariance), rtol=0.06)
        epistemic = model.predict_std(few, "epistemic", **new)
        assert_allclose(functions.std(axis=1), epistemic, rtol=0.1)
        assert_allclose(np.cov(functions)[0, 1], covariance[0, 1], rtol=0.1)
        slopes = finite_differences(lambda rows: model.predict(rows, **new), few, 1e-4)
        assert_allclose(model.predict_gradient(few, **new), slopes, rtol=1e-4, atol=1e-6)

    def test_leave_one_out_agrees_with_refitting(self, name):
        X, y, given, _ = problem(name, 150)
        model = BayesianMLPRegressor((), noise=NOISES[name], prior_precision=1.0, standardize=False)
        loo, refitted = model.fit(X, y, **given).loo_log_density_[:4], []
        for row in range(4):
            model.fit(X, y, np.arange(150) != row, **given)
            refitted.append(model.log_predictive_density(X, y, **given)[row])
        assert_allclose(loo, refitted, atol=0.05)

    def test_in_a_pool_behind_a_pipeline_saved_and_drawn(self, name):
        X, y, given, _ = problem(name, 80)
        network = BayesianMLPRegressor(2, noise=NOISES[name], tol=0.05)
        pool = RestartEnsemble(
            make_pipeline(StandardScaler(), network), n_restarts=2, random_state=0
        )
        new, saved = of_predictions(given), pickle.dumps(pool.fit(X, y, **given))
        interval = pool.predict_interval(X, **new)
        assert_array_equal(pickle.loads(saved).predict_interval(X, **new), interval)
        display = PredictionBandDisplay.from_estimator(pool, X, y, **new)
        for values in (interval, display.interval, display.mean_band, pool.sample_y(X, 50, **new)):
            assert name == "modes" or values.min() >= 0
            assert name != "shares" or values.max() <= 1

    def test_a_warm_start_resumes_on_other_rows(self, name):
        X, y, given, best = problem(name, 400)
        model = BayesianMLPRegressor(4, noise=NOISES[name], activation="tanh", warm_start=True)
        model.set_params(random_state=0).fit(X, y, X[:, 1] < 1, **given)
        last = model._model.checkpoint.precisions["coefs[1]"]
        assert model.fit(X, y, **given).log_predictive_density(X, y, **given).mean() > best - 0.1
        if not getattr(NOISES[name], "varying", False):
            assert last in model.history_["prior_precision"][0]


@pytest.mark.parametrize("noise", ["student_t", "laplace", "heteroscedastic", "mixture"])
@pytest.mark.parametrize("heap", ["floor", "ceiling", "middle"])
def test_no_noise_collapses_onto_a_heap(heap, noise):
    X, y = mostly_zeros(400)
    y = {"floor": y, "ceiling": 7 - y, "middle": np.where(y > 0, y - 150, 40)}[heap]
    model = BayesianMLPRegressor((), noise=noise).fit(X, y)
    (value,) = model.masses_
    assert value == stats.mode(y).mode
    assert_allclose(model.predict(X).mean() - value, y.mean() - value, rtol=0.25)
    at_heap = np.exp(model.predict_distribution(X).logpdf(value))
    assert_allclose(at_heap.mean(), np.mean(y == value), atol=0.02)


@pytest.mark.parametrize(
    ("counts", "heaps"),
    [
        ([50, 1, 1, 2, 1, 30], (0, 5)),
        ([1, 1, 20, 1, *[1] * 100], (2,)),
        ([1, 1, 20, 1, *[1] * 300], ()),  # too small a share
        ([10, 50, 400, 390, 120, 10], ()),  # a lattice
        ([740, 220, 35, 5], (0, 1, 2)),  # each holds most of the rest
        ([900, 100], (0,)),  # something has to be left
    ],
)
def test_what_is_a_heap(counts, heaps):
    y = np.repeat(np.arange(len(counts), dtype=float), counts)
    assert Support.of(y, np.ones(len(y)), np.ones(len(y), bool)).heaps == heaps


def test_neither_a_heavy_row_nor_a_censoring_limit_is_a_heap():
    y, ones = np.arange(100.0), np.ones(100)
    assert not Support.of(y, np.where(y == 7, 500.0, 1), ones > 0).heaps
    assert not Support.of(np.minimum(y, 60), ones, y < 60).heaps


def test_a_warm_start_may_gain_a_mass():
    X, y = mostly_zeros(300)
    model = BayesianMLPRegressor((), noise="heteroscedastic", warm_start=True)
    assert not len(model.fit(X, 1000 * X[:, 1] + np.arange(300)).masses_)
    assert model.fit(X, y).masses_.tolist() == [0]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_hurdle_may_lie_at_any_floor_or_ceiling(sign):
    X, y = mostly_zeros(200)
    plain = BayesianMLPRegressor((), noise="hurdle").fit(X, y, censored=y > 900)
    moved = BayesianMLPRegressor((), noise=Hurdle(at=8)).fit(
        X, 8 + sign * y, censored=sign * (y > 900)
    )
    assert_allclose(moved.log_evidence_, plain.log_evidence_, atol=1e-3)
    assert_allclose(
        moved.predict_interval(X), 8 + sign * plain.predict_interval(X)[:, ::sign], 1e-3, 0.1
    )


def test_percentages_are_shares_in_other_units():
    X, y, _, _ = problem("shares", 100)
    shares = BayesianMLPRegressor((), noise="beta").fit(X, y)
    percent = BayesianMLPRegressor((), noise=Beta(high=100)).fit(X, 100 * y)
    assert_allclose(percent.log_evidence_, shares.log_evidence_ - np.sum(y < 1) * np.log(100))
    assert_allclose(percent.predict_interval(X), 100 * shares.predict_interval(X), rtol=1e-5)


@pytest.mark.parametrize("noise", ["gaussian", "gamma", "hurdle", "heteroscedastic", "mixture"])
def test_an_exposure_scales_an_amount(noise):
    X, y, _, _ = problem("zeros" if noise == "hurdle" else "amounts", 100)
    exposure = 2.0 ** (np.arange(100) % 4)
    plain = BayesianMLPRegressor((), noise=noise, tol=1e-6).fit(X, y)
    model = clone(plain).fit(X, exposure * y, exposure=exposure)
    shift = np.log(exposure) * (y > 0)
    assert_allclose(model.log_evidence_, plain.log_evidence_ - shift.sum(), atol=0.01)
    logs = model.log_predictive_density(X, exposure * y, exposure=exposure)
    assert_allclose(logs, plain.log_predictive_density(X, y) - shift, atol=0.01)
    expected = exposure[:, None] * plain.predict_interval(X)
    assert_allclose(model.predict_interval(X, exposure=exposure), expected, rtol=0.01, atol=0.01)
    assert_allclose(model.predict(X, exposure=exposure), exposure * model.predict(X, exposure=1))


def test_exposure_and_censoring_are_routed_to_fits_and_scorers():
    X, y, given, _ = problem("times", 90)
    given["exposure"], folds = np.linspace(1, 2, 90), [(np.arange(60), np.arange(60, 90))]
    scoring = {"log": metrics.neg_log_predictive_density, "crps": metrics.neg_crps}
    with config_context(enable_metadata_routing=True):
        model = BayesianMLPRegressor((), noise="gamma").set_fit_request(
            exposure=True, censored=True
        )
        pipeline = make_pipeline(StandardScaler(), model.set_predict_request(exposure=True))
        with pytest.warns(UserWarning, match="takes censored values as observed"):
            found = cross_validate(
                pipeline, X, y, cv=folds, scoring=scoring, params=given, return_estimator=True
            )
        fitted, new = found["estimator"][0], {name: values[60:] for name, values in given.items()}
        mean = fitted.predict(X[60:], exposure=new["exposure"])
    inputs = fitted[0].transform(X[60:])
    assert found["test_log"] == fitted[1].log_predictive_density(inputs, y[60:], **new).mean()
    distribution = fitted[1].predict_distribution(inputs, exposure=new["exposure"])
    assert_allclose(found["test_crps"], -distribution.crps(y[60:]).mean())
    assert_allclose(mean, distribution.mean())


@pytest.mark.parametrize("noise", ["gaussian", "laplace", "heteroscedastic", "mixture"])
def test_values_below_a_detection_limit_do_not_bias_the_fit(noise):
    random = np.random.RandomState(0)
    X = random.randn(400, 1)
    true = X[:, 0] + 0.5 * random.randn(400)
    model = BayesianMLPRegressor((), noise=noise).fit(
        X, true.clip(-0.3), censored=-1 * (true < -0.3)
    )
    distribution = model.predict_distribution([[-0.5], [0.0], [1.0]])
    assert_allclose(distribution.cdf(-0.3), stats.norm([-0.5, 0, 1], 0.5).cdf(-0.3), atol=0.07)
    assert not len(model.masses_)


def test_mean_survival_follows_kaplan_and_meier():
    X, y, given, _ = problem("times", 800)
    model = BayesianMLPRegressor(4, noise="gamma", activation="tanh", random_state=0)
    times, is_censored = np.array([0.5, 1, 2, 3]), given["censored"]
    survival = model.fit(X, y, **given).predict_distribution(X).sf(times[:, None]).mean(axis=1)
    curve = stats.ecdf(stats.CensoredData.right_censored(y, is_censored)).sf
    assert_allclose(survival, curve.evaluate(times), atol=0.03)


def test_a_mixture_keeps_the_targets_of_one_mode_together():
    random = np.random.RandomState(0)
    X, side = random.randn(300, 1), random.choice([-2, 2], (300, 1))
    y = side + X * [1, -1] / 2 + 0.2 * random.randn(300, 2)
    model = BayesianMLPRegressor((), noise=Mixture(2)).fit(X, y)
    for draws in (
        model.sample_y([[0.0]], 500)[0].T,
        model.predict_distribution([[0.0]])[0].rvs(500, 0),
    ):
        assert np.corrcoef(draws.T)[0, 1] > 0.95
    best = 2 * -stats.norm(0, 0.2).entropy() - np.log(2)
    assert_allclose(model.log_predictive_density(X, y).mean(), best, atol=0.15)


def test_a_measurement_error_blurs_counts_and_masses_alike():
    X, y, _, _ = problem("zeros", 100)
    for noise, values in (("hurdle", y), ("negative_binomial", np.round(y))):
        model = BayesianMLPRegressor((), noise=noise).fit(X, values)
        draws = model.predict_distribution(X[:3]).rvs(100_000, 0)
        expected = stats.norm.pdf([0, 0.4, 2], draws, 0.3).mean(axis=0)
        found = model.log_predictive_density(X[:3], [0, 0.4, 2], y_std=0.3)
        assert_allclose(np.exp(found), expected, rtol=0.05)


RANKS = ["poor", "fair", "good", "great"]


def ratings(n_rows, seed=0, spread=0.0):
    random = np.random.RandomState(seed)
    X = random.uniform(-2, 2, (n_rows, 2))
    latent = 3 * np.sin(1.5 * X[:, 0]) + random.logistic(size=n_rows) * np.exp(spread * X[:, 1])
    return X, np.digitize(latent, [-2, 0, 2])


@pytest.mark.parametrize(
    "ordered",
    [
        lambda labels: pd.Categorical(labels, ["unused", *RANKS], ordered=True),
        lambda labels: pd.Series(pd.Categorical(labels, RANKS, ordered=True)),
        lambda labels: pl.Series(labels, dtype=pl.Enum(RANKS)),
    ],
)
def test_classes_are_ranked_as_declared_and_reported_as_sorted(ordered):
    X, codes = ratings(200)
    by_code = BayesianMLPClassifier((), output="ordinal", tol=1e-7).fit(X, codes)
    model = clone(by_code).fit(X, ordered(np.take(RANKS, codes).tolist()))
    assert model.classes_.tolist() == sorted(RANKS)
    assert model.class_order_.tolist() == RANKS
    assert_allclose(
        model.predict_proba(X), by_code.predict_proba(X)[:, np.argsort(RANKS)], atol=1e-4
    )
    assert "poor < fair < good < great" in summary(model)


def test_text_with_no_declared_order_draws_a_warning():
    X, codes = ratings(60)
    with pytest.warns(
        UserWarning, match=r"alphabetical order: \['fair', 'good', 'great', 'poor'\]"
    ):
        BayesianMLPClassifier((), output="ordinal").fit(X, np.take(RANKS, codes))


def test_two_ranks_are_logistic_regression():
    X, codes = ratings(100)
    ordinal, plain = (BayesianMLPClassifier((), output=name) for name in ("ordinal", "softmax"))
    assert_allclose(ordinal.fit(X, codes > 1).log_evidence_, plain.fit(X, codes > 1).log_evidence_)
    assert_allclose(ordinal.predict_proba(X), plain.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
def test_ranks_whose_noise_varies(solver):
    (X, y), (X_new, y_new) = ratings(1000, spread=0.8), ratings(2000, 1, spread=0.8)
    model = BayesianMLPClassifier(16, solver=solver, max_iter=30, random_state=0)
    constant, varying = (
        model.set_params(output=name)
        .fit(with_gaps(X, 0.01), y)
        .log_predictive_density(X_new, y_new)
        for name in ("ordinal", "heteroscedastic_ordinal")
    )
    assert varying.mean() > constant.mean() + 0.05
    assert_allclose(model.predict_proba(X_new).sum(axis=1), 1)
    assert 0 < model.predict_entropy(X_new, "epistemic").mean() < 0.1


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("counts", "negative_binomial"),
        ("amounts", "gamma"),
        ("zeros", "hurdle"),
        ("shares", "beta"),
    ],
)
def test_the_summary_of_a_gaussian_fit_points_to_a_better_family(name, advice):
    X, y, _, _ = problem(name, 200)
    assert f"noise='{advice}'" in summary(BayesianMLPRegressor(()).fit(X, y))
    assert "Nothing to worry" in summary(BayesianMLPRegressor((), noise=advice).fit(X, y))


def test_a_mean_that_is_far_off_does_not_pass_in_silence():
    random = np.random.RandomState(0)
    X, y = random.randn(500, 1), random.gamma(0.3, size=500)
    with pytest.warns(
        UserWarning, match=f"mean prediction is .*, but the mean of y is {y.mean():.4g}"
    ):
        model = BayesianMLPRegressor((), target_transform="log").fit(X, y)
    assert "mean prediction is" in " ".join(summary(model).split())
    with pytest.warns(UserWarning, match="mean prediction is") as caught:
        RestartEnsemble(clone(model), n_restarts=2).fit(X, y)
    assert len(caught) == 1
    # Robust noise is meant to leave the mean, so only the summary speaks of it.
    robust = BayesianMLPRegressor((), noise="student_t").fit(X, y)
    assert "mean prediction is" in " ".join(summary(robust).split())


Y = np.linspace(0.1, 0.9, 30)


def changed(**cells):
    return np.array([cells.get(f"at_{row}", value) for row, value in enumerate(Y)])


@pytest.mark.parametrize(
    ("noise", "y", "arguments", "message"),
    [
        (
            "gamma",
            changed(at_3=0),
            {},
            r"needs y > 0, but y holds 0 in row 3 \(index 103\).*hurdle",
        ),
        ("hurdle", changed(at_3=-1, at_5=-2), {}, "needs y >= 0.*-1 in row 3.*-2 in row 5"),
        (Hurdle(at=1), changed(at_3=2), {}, "needs y <= 1.*2 in row 3"),
        ("beta", 100 * Y, {}, r"from 0 to 1.*in 30 rows in all.*Beta\(high=100\)"),
        ("beta", changed(at_0=1), {"censored": Y < 0.2}, "censored values inside.*1 in row 0"),
        ("negative_binomial", Y, {}, "needs counts.*as exposure"),
        ("hurdle", 0 * Y, {}, "nothing but"),
        ("hurdle", np.column_stack([Y, Y]), {}, "one target only"),
        ("gamma", Y, {"y_std": 0.1}, "no measurement errors"),
        (
            "poisson",
            np.arange(30),
            {"censored": Y > 0.8},
            "counts as its targets cannot have censored",
        ),
        ("beta", Y, {"exposure": 2}, "beyond the bounds"),
        ("gamma", Y, {"exposure": changed(at_4=0)}, "positive, but is 0 in row 4"),
        ("gamma", Y, {"exposure": changed(at_4=np.nan)}, "exposure must be finite"),
        ("gamma", Y, {"exposure": Y[:5]}, r"shape \(30,\)"),
        ("gamma", Y, {"censored": 2 * (Y > 0.8)}, "must be 0 where.*found 2"),
        ("gamma", Y, {"censored": Y > 0}, "Every value of y is censored"),
        ("gamma", Y, {"censored": ["yes"] * 30}, "censored must be a number"),
    ],
)
def test_what_a_family_cannot_take_is_refused(noise, y, arguments, message):
    X = pd.DataFrame({"u": np.sin(np.arange(30))}, index=100 + np.arange(30))
    with pytest.raises(ValueError, match=message):
        BayesianMLPRegressor((), noise=noise).fit(X, y, **arguments)


def test_a_row_of_no_weight_may_lie_outside_the_support():
    model = BayesianMLPRegressor((), noise="gamma").fit(
        Y[::-1, None] ** 2, changed(at_0=-1), Y > 0.1
    )
    assert np.isnan(model.loo_log_density_[0])


def test_exposures_are_needed_to_predict_exactly_if_they_were_fitted():
    X, y, given, _ = problem("counts", 50)
    for model in (linear := BayesianMLPRegressor((), noise="poisson"), RestartEnsemble(linear)):
        with pytest.raises(ValueError, match="needs one to predict"):
            model.fit(X, y, **given).predict(X)
        assert model.score(X, y, **given) > 0
        with pytest.raises(ValueError, match="fitted with no exposure"):
            model.fit(X, y).predict_interval(X, **given)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Beta(low=1), "low < high"),
        (lambda: Hurdle(amounts="normal"), "amounts must be one of"),
        (lambda: Mixture(1), "n_components"),
        (lambda: NegativeBinomial(inflated="yes"), "True or False"),
    ],
)
def test_bad_options_of_a_family_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize(
    "noise", [Gaussian(), Gamma(varying=True), NegativeBinomial(), Beta(high=99)]
)
def test_several_targets_are_fitted_as_each_would_be(noise):
    X, y, _, _ = problem("amounts", 100)
    y = np.ceil(np.column_stack([10 * y, 7 * y[::-1]]))
    model = BayesianMLPRegressor((), noise=noise, prior_precision=1.0, tol=1e-6)
    given = {} if isinstance(noise, NegativeBinomial) else {"censored": y > 2 * y.mean(axis=0)}
    apart = [clone(model).fit(X, y[:, j], **{k: v[:, j] for k, v in given.items()}) for j in (0, 1)]
    assert_allclose(model.fit(X, y, **given).predict(X).T, [m.predict(X) for m in apart], rtol=0.01)


def test_a_duration_is_refused_as_an_exposure():
    X, y, arguments, _ = problem("counts", 30)
    years = pd.Series(pd.to_timedelta(365 * arguments["exposure"], unit="D"))
    with pytest.raises(ValueError, match="exposure holds times"):
        BayesianMLPRegressor((), noise="poisson").fit(X, y, exposure=years)


@pytest.mark.parametrize(("noise", "unit"), [("gamma", 1e-40), ("gamma", 1e60), ("hurdle", -1.0)])
def test_amounts_may_have_any_unit(noise, unit):
    X, y, *_ = problem("amounts", 80)
    y[:20] *= noise != "hurdle"
    plain, other = (BayesianMLPRegressor((), noise=noise).fit(X, y * each) for each in (1, unit))
    assert_allclose(other.predict(X), unit * plain.predict(X), rtol=1e-4)
    expected = np.sort(unit * plain.predict_interval(X))
    assert_allclose(other.predict_interval(X), expected, rtol=1e-4)
    assert other.log_evidence_ == pytest.approx(
        plain.log_evidence_ - np.count_nonzero(y) * np.log(abs(unit)), abs=1e-3
    )
