"""The figures of Kwan et al. (2013), redrawn with `coyote`, whose targets are reconstructed."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from .. import concentration
from ..concentration import colossus_interface
from ..concentration.cmb_lock import locked_H0
from ..cosmology import Cosmology
from ..files import FilePath
from ..numerics.arrays import Array
from ..training import coyote
from ..training.comparison import compare
from .canvas import C_200C, MASS_200C, labelled, panels

MASS = np.geomspace(*coyote.MASS_RANGE, 40)
_REDSHIFT_COLOURS = {0.0: "C0", 1.0: "C3"}
_LABELS = {
    "ommh2": r"$\Omega_m h^2$",
    "ombh2": r"$\Omega_b h^2$",
    "ns": "$n_s$",
    "w": "$w$",
    "sigma8": r"$\sigma_8$",
}
MIDPOINT = {"ommh2": 0.1375, "ombh2": 0.0225, "ns": 0.95, "w": -1.0, "sigma8": 0.758}
"""The model about which section 4.4 varies each parameter."""


def locked(ommh2: float, ombh2: float, ns: float, w: float, sigma8: float) -> Cosmology:
    """Make a cosmology whose h is locked to the CMB, as in the paper."""
    omch2 = ommh2 - ombh2
    return Cosmology.emulated(
        H0=locked_H0(ombh2, omch2, w), ombh2=ombh2, omch2=omch2, ns=ns, sigma8=sigma8, w=w, mnu=0.0
    )


def named_cosmology(name: str) -> Cosmology:
    """Make a cosmology of Fig. 6: "M000", or one that colossus names, such as "WMAP5"."""
    if name == coyote.CONTROL:
        return coyote.cosmology(name)
    return Cosmology.emulated(**colossus_interface.named_parameters(name))


def design_relations() -> Figure:
    """Draw Fig. 1: the c(M) of each model of the design, with its power law."""
    training = coyote.training_set()
    figure, axes = panels(len(training.cosmologies), 7, (1.9, 1.6), sharex=True, sharey=True)
    for ax, model, fits in zip(axes, training.cosmologies, training.targets, strict=True):
        relations = training.relations[model].values()
        for measured, fit in zip(relations, fits.reshape(2, -1), strict=True):
            ax.plot(measured.mass, measured.concentration, "C0.", markersize=5)
            ax.plot(training.mass, fit, "C3", linewidth=1)
        ax.set_xscale("log")
        ax.text(0.95, 0.85, model, transform=ax.transAxes, ha="right")
    figure.supxlabel(MASS_200C)
    figure.supylabel(C_200C)
    figure.suptitle("Reconstructed relations (points) and power laws, at z = 0 (upper) and z = 1")
    return figure


def principal_components() -> Figure:
    """Draw Fig. 3: the first four principal components, at each redshift."""
    training = coyote.training_set(components=4)
    basis = training.train(coyote.PROVENANCE).basis.reshape(4, 2, -1)
    figure, axes = panels(2, 2, (4.5, 4), sharey=True)
    for ax, z, components in zip(axes, training.z, basis.swapaxes(0, 1), strict=True):
        for number, component in enumerate(components, start=1):
            style = ":" if number == 4 else "-"
            ax.loglog(training.mass, np.abs(component), style, label=rf"$\phi_{number}$")
        ax.set(xlabel=MASS_200C, title=f"z = {z:g}")
    axes[0].set_ylabel(r"$|\phi_i|$, in units of $c$")
    axes[0].legend(ncols=2)
    return figure


def control_model() -> Figure:
    """Draw Fig. 4: the emulator's prediction for M000, which it was not trained on."""
    relation = concentration.relation(coyote.cosmology(coyote.CONTROL), "coyote")
    _, (ax,) = panels(1)
    for z, measured in coyote.reconstructed(coyote.CONTROL).items():
        mean, colour = relation.mean(MASS, z), _REDSHIFT_COLOURS[z]
        ax.plot(MASS, mean, colour, label=f"emulator, z = {z:g}")
        scatter = relation.scatter(MASS, z)
        ax.fill_between(MASS, mean - scatter, mean + scatter, color=colour, alpha=0.12)
        points = measured.mass, measured.concentration
        ax.plot(*points, f"{colour}o", markersize=3, label="reconstructed M000")
    title = "M000, which training never saw, with the scatter c/3"
    return labelled(ax, MASS_200C, C_200C, title, xscale="log")


def hold_outs() -> Figure:
    """Draw Fig. 5: the error on each of six models, when it is left out of the training."""
    training = coyote.training_set()
    errors = training.leave_one_out(coyote.HOLD_OUTS)[0]
    figure, axes = panels(2, 1, (6, 2.8), sharex=True, sharey=True)
    for ax, z, at_z in zip(axes, training.z, errors.swapaxes(0, 1), strict=True):
        ax.semilogx(training.mass, 1 / (1 + at_z.T), label=coyote.HOLD_OUTS)
        ax.axhline(1, color="k", linewidth=0.5)
        ax.set(ylabel="target / emulator", title=f"z = {z:g}")
    axes[0].legend(ncols=3)
    axes[1].set_xlabel(MASS_200C)
    return figure


def literature_ratios(reference: str = "coyote") -> Figure:
    """Draw Fig. 6: published fits of c(M), divided by the concentration model `reference`."""
    curves = [
        ("Bullock/Maccio", "bullock01", "C0", ("M000", "WMAP7")),
        ("Bhattacharya 2013", "bhattacharya13", "C2", ("M000",)),
        ("Prada 2012", "prada12", "C9", ("M000",)),
        ("Duffy 2008", "duffy08", "C3", ("M000", "WMAP5")),
    ]
    figure, axes = panels(2, 1, (7.5, 3.2), sharex=True)
    for ax, z in zip(axes, _REDSHIFT_COLOURS, strict=True):
        for label, model, colour, cosmologies in curves:
            for name, style in zip(cosmologies, ("-", "--"), strict=False):
                cosmo = named_cosmology(name)
                theirs = colossus_interface.published(model, cosmo, MASS, z)
                ratio = theirs / concentration.relation(cosmo, reference).mean(MASS, z)
                ax.semilogx(MASS, ratio, style, color=colour, label=f"{label}, {name}")
        ax.axhline(1, color="k", linewidth=0.5)
        ax.set(ylabel=f"model / {reference}", title=f"z = {z:g}")
    axes[1].set_xlabel(MASS_200C)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", fontsize="small")
    return figure


def sensitivity() -> Figure:
    """Draw Fig. 7: the change in c(M) at z = 0 as each parameter crosses its range."""

    def at(**changes: float) -> Array:
        return concentration.relation(locked(**MIDPOINT | changes), "coyote").mean(MASS, 0)

    figure, axes = panels(len(MIDPOINT), 3, (4, 3.2), sharey=True)
    for ax, (name, bounds) in zip(axes, coyote.RANGES.items(), strict=True):
        edges = np.linspace(*bounds, 6)
        for low, high, shade in zip(edges[:-1], edges[1:], np.linspace(0.25, 0.95, 5), strict=True):
            lower, middle, upper = (at(**{name: x}) - at() for x in (low, (low + high) / 2, high))
            ax.fill_between(MASS, lower, upper, color=colormaps["Blues"](shade))
            ax.semilogx(MASS, middle, "k", linewidth=0.5)
        title = f"{_LABELS[name]}: {bounds[0]:g} (light) to {bounds[1]:g} (dark)"
        ax.set(xlabel=MASS_200C, ylabel="$c - c_0$", title=title)
    return figure


def other_simulations(table: FilePath, models: Sequence[str] = ("stacked", "diemer19")) -> Figure:
    """Plot each model's dependence on cosmology against that in a `table` that `compare` reads."""
    comparison = compare(table, models)
    figure, axes = panels(len(models), len(models), (4.2, 4.2), sharex=True, sharey=True)
    for ax, model in zip(axes, models, strict=True):
        predicted = comparison.centred(comparison.predicted[model])
        ax.plot(comparison.centred(comparison.measured), predicted, ".", markersize=3)
        ax.axline((0, 0), slope=1, color="k", linewidth=0.5)
        title = f"{model}: {comparison.rms(model):.1%} rms"
        ax.set(xlabel=r"measured $\Delta \ln c$", ylabel=r"predicted $\Delta \ln c$", title=title)
    return figure
