"""Cobaya's 6dF BAO likelihood, without its demand for data files that it never reads."""

from typing import ClassVar

from cobaya.likelihoods.bao.sixdf_2011_bao import sixdf_2011_bao


class Sixdf(sixdf_2011_bao):
    """The BAO distance of the 6dF Galaxy Survey, as in Cobaya's `bao.sixdf_2011_bao`."""

    install_options: ClassVar[dict[str, str]] = {}
    path = "."
