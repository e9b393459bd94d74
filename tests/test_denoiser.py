import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from rdml import LowRankDenoiser, RDMLClassifier, datasets
from rdml.losses import LOSSES

CLEAN = datasets.make_lit_surfaces(random_state=0)[0]
CANCER, WINE = load_breast_cancer().data, load_wine().data
DAMAGE = {
    "zeroed": lambda X: datasets.zero_pixels(X, 0.5, random_state=0),
    "salt and pepper": lambda X: datasets.salt_and_pepper(X, 0.2, random_state=0),
    "uniform": lambda X: datasets.uniform_noise(X, 0.2, random_state=0),
    "block": lambda X: datasets.occlude(X, 0.1, (20, 20), value=1, random_state=0),
}


def error(A, B):
    return np.sqrt(np.mean((A - B) ** 2))


@pytest.fixture
def table(rng):
    signal = rng.normal(size=(400, 4)) @ rng.normal(size=(4, 60)) / 2
    return signal + 0.05 * rng.normal(size=signal.shape)


@parametrize_with_checks([LowRankDenoiser(loss) for loss in LOSSES])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("clean_training", [False, True])
@pytest.mark.parametrize("kind", DAMAGE)
def test_unseen_images_are_repaired(kind, clean_training):
    damaged = DAMAGE[kind](CLEAN)
    model = LowRankDenoiser().fit((CLEAN if clean_training else damaged)[::2])
    queries, truth = damaged[1::2], CLEAN[1::2]
    assert error(model.transform(queries), truth) < error(queries, truth) / 5
    weights = model.weights(queries)
    assert weights[np.abs(queries - truth) > 0.3].mean() < 0.05
    assert weights[queries == truth].mean() > 0.85


@pytest.mark.parametrize("loss", ["mixture", "huber"])
@pytest.mark.parametrize("amplitude", [5, 1e12])
def test_continuous_features_in_mixed_units_lose_their_spikes(
    table, rng, loss, amplitude
):
    hit = rng.random(table.shape) < 0.05
    spiked = table + hit * amplitude * rng.choice([-1, 1], table.shape)
    units, offsets = np.logspace(-5, 5, 60), 1e4 * rng.normal(size=60)
    model = LowRankDenoiser(loss)
    repaired = model.fit_transform((spiked + offsets) * units) / units - offsets
    assert error(repaired, table) < 0.06


@pytest.mark.parametrize("loss", ["mixture", "huber"])
def test_rank_and_scale_are_found_despite_spikes(table, rng, loss):
    model = LowRankDenoiser(loss).fit(table + 5 * (rng.random(table.shape) < 0.05))
    assert model.rank_ == 4
    assert model.scale_ * model.unit_[0] == pytest.approx(0.05 * 0.8, rel=0.25)


def test_pixel_type_and_unit_do_not_matter():
    pixels = np.uint8(255 * DAMAGE["salt and pepper"](CLEAN[:200]))
    in_bytes = LowRankDenoiser().fit_transform(pixels)
    assert 0 <= in_bytes.min() <= in_bytes.max() <= 255
    for factor in (1 / 255, 1e150):
        scaled = LowRankDenoiser().fit_transform(pixels * factor) / factor
        assert error(scaled, in_bytes) < 0.1


def test_nan_is_filled_and_the_rest_is_kept(table, rng):
    missing = rng.random(table.shape) < 0.3
    missing[-1] = True
    given = np.where(missing, np.nan, table)
    model = LowRankDenoiser().fit(given[:300])
    filled = model.transform(given)
    assert error(filled[:-1], table[:-1]) < 0.05
    assert np.mean(filled[~missing] == table[~missing]) > 0.98
    assert filled[-1] == pytest.approx(table[:300].mean(axis=0), abs=0.05)
    assert not model.weights(given)[missing].any()


def test_a_filled_value_stays_in_its_own_features_range(table):
    table[:, 0] = 1e-4 * (table[:, 1] > 0)
    model = LowRankDenoiser(scale_features=True).fit(table)
    table[:, 0] = np.nan
    filled = model.transform(table)[:, 0]
    assert (filled.min(), filled.max()) == (0, 1e-4)


def test_a_feature_seen_once_survives_the_sampling_of_rows(rng):
    X = rng.normal(size=(40_000, 3))
    X[1:, 2] = np.nan
    assert LowRankDenoiser().fit(X).transform(X[:5])[:, 2] == pytest.approx(
        X[0, 2], abs=1e-3
    )


def test_l21_gives_whole_outlying_samples_little_weight(table, rng):
    table[:30] = 2 * rng.normal(size=(30, 60))
    model = LowRankDenoiser("l21").fit(table)
    weights = model.weights(table)
    assert model.rank_ == 4
    assert np.ptp(weights, axis=1).max() == 0
    assert weights[:30].max() < 0.1 < 0.8 < weights[30:].min()


def test_l21_finds_noise_images_at_the_default_rank(rng):
    faces = datasets.load_orl().data[:190]
    mixed = np.vstack([faces, rng.random((10, faces.shape[1]))])
    weights = LowRankDenoiser("l21").fit(mixed).weights(mixed)[:, 0]
    assert weights[190:].max() < 0.5 < 0.9 < weights[:190].min()


HONEST = {
    "yes or no": lambda rng, n: rng.random((n, 1)) < 0.1,
    "rare yes": lambda rng, n: rng.random((n, 1)) < 0.01,
    "one yes": lambda rng, n: np.eye(n)[:, :1],
    "one-hot": lambda rng, n: np.eye(4)[rng.choice(4, n, p=[0.8, 0.14, 0.05, 0.01])],
    "codes": lambda rng, n: rng.choice([1, 2, 3, 99], (n, 1), p=[0.5, 0.3, 0.16, 0.04]),
    "counts": lambda rng, n: rng.poisson(0.1, (n, 1)),
    "bursts": lambda rng, n: rng.negative_binomial(0.2, 0.05, (n, 1)),
    "mostly zero": lambda rng, n: (
        rng.lognormal(size=(n, 1)) * (rng.random((n, 1)) < 0.1)
    ),
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, (n, 1)),
    "Student": lambda rng, n: rng.standard_t(3, (n, 1)),
    "unrelated": lambda rng, n: rng.normal(size=(n, 1)),
}


def low_rank(rng, n, d):
    return rng.normal(size=(n, 4)) @ rng.normal(size=(4, d)) + 0.1 * rng.normal(
        size=(n, d)
    )


BESIDE = {
    "cancer": lambda rng: CANCER,
    "standardised": lambda rng: scale(CANCER),
    "100 alike": lambda rng: scale(low_rank(rng, 600, 100)),
    "600 in own units": lambda rng: low_rank(rng, 600, 600) * np.logspace(-3, 3, 600),
}


@pytest.mark.parametrize("beside", BESIDE)
@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_column_is_left_alone_in_old_rows_and_new(kind, beside, rng):
    others = BESIDE[beside](rng)
    column = HONEST[kind](rng, len(others))
    X = np.c_[others, column]
    repaired = LowRankDenoiser().fit(X[::2]).transform(X)[:, others.shape[1] :]
    # The very end of a long tail cannot be told from an error.
    assert np.sum(repaired != column) <= (kind in ("lognormal", "Student"))


@pytest.mark.parametrize("d", [20, 200, 700])
def test_a_table_of_word_counts_is_left_alone(rng, d):
    X = rng.poisson(rng.gamma(0.3, 1, (400, 5)) @ rng.gamma(0.3, 0.5, (5, d)))
    repaired = LowRankDenoiser().fit(X[::2]).transform(X)
    assert np.mean(repaired[X > 0] != X[X > 0]) < 0.005


@pytest.mark.parametrize("repair", ["auto", "mixture"])
def test_the_classifier_keeps_a_rare_category_that_marks_a_class(rng, repair):
    y = rng.random(len(CANCER)) < 0.06
    X = np.c_[CANCER[:, :10], y]
    queries = X[1::2].copy()
    queries[:, 0] = np.nan  # so that the guard takes every row
    model = RDMLClassifier(repair=repair).fit(X[::2], y[::2])
    assert np.array_equal(model.predict(queries), y[1::2])


@pytest.mark.parametrize("trained_on_it", [True, False])
@pytest.mark.parametrize("factor", [100, 1000, -1e9])
@pytest.mark.parametrize("j", range(13))
def test_a_value_in_the_wrong_unit_is_mended(j, factor, trained_on_it):
    X = WINE.copy()
    X[7, j] *= factor
    repaired = LowRankDenoiser().fit(X if trained_on_it else WINE).transform(X)
    assert abs(repaired[7, j] - WINE[7, j]) < 2 * WINE[:, j].std()
    assert np.sum(repaired != X) == 1


@pytest.mark.parametrize("loss", ["cautious", "huber"])
def test_the_other_losses_draw_in_a_gross_error_too(loss):
    X = WINE.copy()
    X[7, 0] *= 1000
    assert LowRankDenoiser(loss).fit_transform(X)[7, 0] == pytest.approx(14, abs=2)


def test_an_exact_law_fills_holes_and_blames_the_right_entry():
    truth = np.arange(1.0, 31)[:, None] * [1, 2]
    X = truth.copy()
    X[[3, 14, 25], 1], X[8, 1], X[20, 0] = np.nan, 1800, -900
    np.testing.assert_allclose(LowRankDenoiser().fit_transform(X), truth, atol=0.1)


@pytest.mark.parametrize("value", [1, 0.1, 1e6 / 3])
def test_a_constant_column_is_filled_exactly(value):
    X, y = load_iris(return_X_y=True)
    X = np.c_[X, np.full(150, value)]
    X[0, 4] = np.nan
    assert LowRankDenoiser().fit_transform(X)[0, 4] == value
    queries = np.c_[X[:, :4], np.full(150, 2 * value)]
    assert RDMLClassifier().fit(X, y).score(queries, y) > 0.95


def test_masked_means_missing(rng):
    mask = rng.random(WINE.shape) < 0.1
    masked = np.ma.array(np.where(mask, 0, WINE), mask=mask)
    np.testing.assert_array_equal(
        LowRankDenoiser().fit_transform(masked),
        LowRankDenoiser().fit_transform(masked.filled(np.nan)),
    )


@pytest.mark.filterwarnings("ignore:.*Early stopping")
def test_holes_are_filled_better_than_by_scikit_learns_imputers(rng):
    errors = []
    for X in map(
        scale, (WINE, load_iris().data, CANCER[:, :10], load_digits().data[:500, 18:46])
    ):
        given = np.where(rng.random(X.shape) < 0.1, np.nan, X)
        models = LowRankDenoiser(), KNNImputer(), IterativeImputer()
        errors.append([error(m.fit_transform(given), X) for m in models])
    ours, *baselines = np.mean(errors, axis=0)
    assert ours < min(baselines)


def test_a_tables_repair_does_not_depend_on_batch_order_or_units(rng):
    X = WINE * rng.choice([1, 100, np.nan], WINE.shape, p=[0.93, 0.02, 0.05])
    model, units = LowRankDenoiser().fit(X), np.logspace(-6, 6, 13)
    repaired = model.transform(X)
    for other in (
        np.vstack([model.transform(row[None]) for row in X]),
        LowRankDenoiser().fit(rng.permutation(X)).transform(X),
        LowRankDenoiser().fit_transform(X * units) / units,
        pickle.loads(pickle.dumps(model)).transform(X),
    ):
        np.testing.assert_allclose(other, repaired, rtol=1e-4)


def test_glyphs_keep_their_ink_and_lose_their_specks():
    glyphs = datasets.load_omniglot().data[::5]
    model = LowRankDenoiser().fit(glyphs)
    assert np.mean(np.abs(model.transform(glyphs) - glyphs)[glyphs > 0] > 0.05) < 0.02
    specked = DAMAGE["salt and pepper"](glyphs)
    assert error(model.transform(specked), glyphs) < 0.5 * error(specked, glyphs)


def test_near_copies_of_the_training_faces_do_no_harm(rng):
    faces = datasets.load_orl().data[:, ::3]
    copies = faces[::2].repeat(5, axis=0)
    copies += rng.normal(size=copies.shape) / 255
    for queries in faces[1::2], DAMAGE["salt and pepper"](faces[1::2]):
        plain, copied = (
            error(LowRankDenoiser().fit(X).transform(queries), faces[1::2])
            for X in (faces[::2], copies)
        )
        assert copied < plain + 0.002


def discs(rng):
    centres, grid = rng.uniform(3, 13, (2, 400, 1, 1)), np.arange(16)
    inside = (grid - centres[0]) ** 2 + (grid[:, None] - centres[1]) ** 2 < 12
    return inside.reshape(400, -1) * rng.uniform(0.5, 1, (400, 1))


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: load_digits().data,
        lambda rng: 16 - load_digits().data,
        discs,
        lambda rng: discs(rng) + 0.01 * rng.normal(size=(400, 256)),
        lambda rng: np.maximum(CLEAN - 0.25, 0),
        lambda rng: rng.random((300, 40)),
        lambda rng: np.eye(30)[rng.integers(30, size=300)],
    ],
    ids=["digits", "on white", "discs", "scans", "shadows", "uniform", "one-hot"],
)
def test_clean_data_is_left_essentially_unchanged(make, rng):
    X = make(rng)
    repaired = LowRankDenoiser().fit(X[::2]).transform(X[1::2])
    assert error(repaired, X[1::2]) < 0.08 * error(X, X.mean(axis=0))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_sample_is_repaired_alike_in_any_batch(loss):
    X = np.vstack([damage(CLEAN[:200]) for damage in DAMAGE.values()])
    model = pickle.loads(pickle.dumps(LowRankDenoiser(loss).fit(X[::2])))
    threads = threadpool_info()
    together = model.transform(X)  # more than one block
    assert threadpool_info() == threads
    for i in range(0, 800, 57):
        np.testing.assert_allclose(model.transform(X[[i]])[0], together[i], atol=1e-6)


def test_memory_beyond_the_output_does_not_grow_with_the_rows(table):
    model, extra = LowRankDenoiser().fit(table), []
    with threadpool_limits(1):
        for copies in (25, 150):
            X = np.tile(table, (copies, 1))
            tracemalloc.start()
            model.transform(X)
            extra.append(tracemalloc.get_traced_memory()[1] - X.nbytes)
            tracemalloc.stop()
    assert extra[1] < 1.2 * extra[0]


def test_input_is_never_changed_and_its_layout_does_not_matter(table):
    table[3, 4] = np.nan
    frozen = np.asfortranarray(table)
    frozen.flags.writeable = False
    np.testing.assert_allclose(
        LowRankDenoiser().fit_transform(frozen), LowRankDenoiser().fit_transform(table)
    )
    assert np.isnan(table[3, 4])


def test_data_frames_keep_their_columns(table):
    frame = pd.DataFrame(table).add_prefix("x").astype("Float64")
    frame.iloc[0, 0] = pd.NA
    model = LowRankDenoiser().set_output(transform="pandas").fit(frame)
    assert model.transform(frame).x0[0] == pytest.approx(table[0, 0], abs=0.2)
    with pytest.raises(ValueError, match="same order"):
        model.weights(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"loss": "l1"}, np.eye(4), "loss must be"),
        ({"max_rank": 0}, np.eye(4), "max_rank"),
        ({"tol": -1}, np.eye(4), "tol"),
        ({}, np.ones((4, 2, 2)), "Flatten"),
        ({}, [[1, np.nan], [2, np.nan]], "Column 1 of X is all NaN"),
        ({}, [[1, np.inf], [2, 0]], "infinity"),
    ],
)
def test_a_bad_fit_names_its_cause_and_keeps_the_last_one(table, settings, X, message):
    model = LowRankDenoiser().fit(table)
    before = model.model_
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X)
    assert model.model_ is before
    assert model.n_features_in_ == 60


@pytest.mark.parametrize("verbose", [False, True])
def test_progress_shows_only_when_asked(table, capsys, verbose):
    LowRankDenoiser(verbose=verbose).fit_transform(table)
    shown = capsys.readouterr().err
    assert ("sweep" in shown and "repair" in shown) if verbose else not shown
