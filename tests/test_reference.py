"""Values from the paper's formulas and from other tools."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

import gmmd

IRIS = load_iris().data
BALANCED = [IRIS[:50], IRIS[50:100], IRIS[100:]]
UNBALANCED = [IRIS[:11], IRIS[50:80], IRIS[100:147]]
UNIT = {"kernel": gmmd.Gaussian(bandwidth=1), "scale": False}


def close(value):
    return pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize(
    ("options", "balanced", "unbalanced"),
    [
        ({"estimator": "naive"}, 2.1810203382572633, 2.0351901434162225),
        ({"estimator": "naive", "eta": (0.2, 0.3, 0.5)}, 2.0745666983924838, 2.101087518172396),
        ({}, 2.1523352128423467, 1.9838631449761397),
        ({"estimator": "weighted"}, 2.1806249508871893, 2.0554778760512624),
    ],
)
def test_estimators(options, balanced, unbalanced):
    assert gmmd.estimate(BALANCED, **options, **UNIT) == close(balanced)
    assert gmmd.estimate(UNBALANCED, **options, **UNIT) == close(unbalanced)


@pytest.mark.parametrize(
    ("groups", "null_variance", "z", "variance"),
    [
        (BALANCED, 0.015964446801786478, 211.37307698603743, 0.8313778461608613),
        (UNBALANCED, 0.07678174153224329, 69.58652727888868, 0.6849016807479836),
    ],
)
def test_the_papers_variances(groups, null_variance, z, variance):
    result = gmmd.compare(groups, method=gmmd.Normal(gamma=0.5, corrected=False), **UNIT)
    assert result.z == close(z)
    assert result.asymptotics.null_variance == close(null_variance)
    assert result.asymptotics.variance == close(variance)
    assert "100%" in str(result)


def test_two_sample_tools():
    pair = BALANCED[1:]
    assert gmmd.compare(pair, **UNIT).statistic == close(0.5651324580993119)  # frouros, alibi-detect
    assert gmmd.estimate(pair, estimator="naive", **UNIT) ** 0.5 == close(0.76288607924814866)  # kernlab


def test_energy_statistics():
    options = {"kernel": gmmd.Energy(), "scale": False}
    assert 25 * gmmd.estimate(BALANCED[1:], estimator="naive", **options) == close(38.854153194115511)
    assert 37.5 * gmmd.estimate(BALANCED, estimator="naive", **options) == close(357.71192860887766)
    disco = gmmd.compare(BALANCED, **options).anova
    assert (disco.between, disco.within, disco.f) == close(
        (119.23730953629251, 70.338479659485188, 124.59669718971068)
    )


def test_permanova():
    adonis = gmmd.compare(BALANCED, kernel=gmmd.Energy(exponent=2), scale=False).anova
    assert (adonis.f, adonis.r_squared) == close((487.33087637490127, 0.86894444814613547))


def test_blossom():
    first = np.repeat([14.9, 15.0, 15.1, 15.2, 15.3], [1, 4, 6, 3, 1])
    second = np.repeat([15.2, 15.3, 15.4, 15.5, 15.6], [1, 3, 4, 5, 2])
    result = gmmd.compare([first, second], kernel=gmmd.Energy(exponent=2), method=gmmd.Moments())
    assert result.z == pytest.approx(14.32, abs=0.005)
    assert result.significance.skewness == pytest.approx(2.565, abs=0.0005)
    assert result.pvalue == pytest.approx(1.926e-06, abs=0.0005e-06)
