import pytest

from cobaya_cmemu import InputError, errors


@pytest.mark.parametrize("check", [errors.positive, errors.positive_parameter])
def test_zero_passes_only_when_allowed(check):
    assert check("x", 0.0, or_zero=True) == 0
    for value, or_zero in ((0.0, False), (-1.0, True)):
        with pytest.raises(InputError, match="x"):
            check("x", value, or_zero=or_zero)


def test_the_least_count():
    assert errors.count("n", 0, least=0) == 0
    with pytest.raises(InputError, match="at least 3"):
        errors.count("n", 2, least=3)


@pytest.mark.parametrize("value", [True, float("nan"), float("inf"), "1", None])
def test_what_is_no_finite_number(value):
    with pytest.raises(InputError, match="x must be a finite number"):
        errors.number("x", value)
