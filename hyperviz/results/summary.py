"""Held-out performance in tables and plain words."""

import numpy as np
import pandas as pd

from hyperviz.data import risks
from hyperviz.evaluation.metrics import OVERALL, SITE
from hyperviz.models import UNALIGNED, entry
from hyperviz.results import verdict as answer
from hyperviz.results.comparison import Comparison
from hyperviz.results.verdict import Answer, Verdict
from hyperviz.runs.folder import Run, read_arrays

DISCLAIMER = "For research, not a diagnosis."
WITHIN_SITES = (
    "AUC and balanced accuracy compare people within a site, and AUC within a fit too. The other "
    "figures count all calls together, so a site's mix of classes can move them."
)
_COVARIATES, _LINEAR = ("age", "sex", "head motion"), ("tangent-ridge", "edge-ridge")
PROTOCOLS = {
    "site": "Each site was scored by models that saw the other sites' labels, and none of its own.",
    "site-folds": (
        "Each fifth of a site was scored by models that saw the other sites' labels, and at most "
        "the rest of that site without labels."
    ),
    "pooled": (
        "Each fifth of the people was scored by models trained on the other four fifths. This "
        "does not test a new site."
    ),
}


def caveat(simulated: bool) -> str:
    """Return the line that stands on every screen and export."""
    return f"{DISCLAIMER} Simulated data." if simulated else DISCLAIMER


def describe_model(run: Run, name: str) -> str:
    if name == "confounds":
        return f"{covariates_used(run)} alone"
    return (
        "the hyperbolic model without alignment" if name == UNALIGNED else entry(name).description
    )


def covariates_used(run: Run) -> str:
    """Name the covariates to which any fit of `confounds` gave a weight."""
    files = (run.part_path(part).glob("confounds/*/weights.*") for part in run.finished_parts)
    weights = [read_arrays(file)["weights"] for of_part in files for file in of_part]
    used = [
        name for name, own in zip(_COVARIATES, np.transpose(weights), strict=False) if own.any()
    ]
    return " and ".join(filter(None, [", ".join(used[:-1]), *used[-1:]])) or "no covariate"


def interval(row: pd.Series, metric: str) -> str:
    """Format a metric of one row of metrics.csv, with its 95% interval."""
    if pd.isna(row[metric]):
        return "not measurable"
    form = ".2f" if metric == "auc" else ".0%"
    return f"{row[metric]:{form}} ({row[metric + '_low']:{form}} to {row[metric + '_high']:{form}})"


def performance_table(
    metrics: pd.DataFrame, site: str | None = None, seven: bool = False
) -> pd.DataFrame:
    """Return a readable row per model, over everyone or at one site."""
    rows = metrics[metrics["scope"] == OVERALL] if site is None else site_rows(metrics, site)
    headings = {
        "auc": "AUC",
        "accuracy": "Accuracy",
        "sensitivity": "Sensitivity",
        "specificity": "Specificity",
    }
    if seven:
        headings |= {"balanced_accuracy": "Balanced accuracy", "precision": "Precision", "f1": "F1"}
    return pd.DataFrame(
        {
            "Model": row["model"],
            "People": row["people"],
            **{heading: interval(row, metric) for metric, heading in headings.items()},
            "Used target's scans": "unlabelled" if row["used_target_scans"] else "no",
        }
        for _, row in rows.iterrows()
    )


def site_rows(metrics: pd.DataFrame, site: str) -> pd.DataFrame:
    return metrics[(metrics["scope"] == SITE) & (metrics["site"] == site)]


def verdict(run: Run, model: str | None = None) -> Verdict:
    """Say what a model's held-out AUC means, and how far it can be believed."""
    model, metrics, everyone = model or run.settings.main_model, run.metrics(), run.predictions()
    overall = metrics[metrics["scope"] == OVERALL].set_index("model").dropna(subset="auc")
    own = everyone[everyone["model"] == model]
    tested = risks.of_labels(run.roster.used, run.classes[1])
    answers = [
        answer.other_explanations(tested),
        answer.one_sided_sites(own),
        answer.starved_fits(run, own),
    ]
    if model not in overall.index:
        return Verdict(_why_no_auc(own), [*answers, *answer.about_the_scans(run)])
    row, (negative, positive) = overall.loc[model], run.classes
    guessing, confounds, linear = (
        answer.beats_guessing(row),
        *_rivals(run, model, overall, everyone),
    )
    headline = (
        f"{'On simulated data, given' if run.simulated else 'Given'} one held-out person labelled "
        f"“{positive}” and one labelled “{negative}” from the same site, {model} ranks them "
        f"correctly {row['auc'] * 100:.0f} times in 100 (95% interval {row['auc_low'] * 100:.0f} "
        f"to {row['auc_high'] * 100:.0f})."
    )
    if guessing.is_warning:
        headline += " That is no finding."
    elif any(risk.found and risk.name != risks.SITE for risk in tested):
        how = "that" if confounds.is_warning else "some or all of that"
        headline += f" Something other than the condition could explain {how}."
    rest = [*answers, answer.firm_calls(own), *answer.about_the_scans(run)]
    return Verdict(headline, [guessing, confounds, linear, *rest])


def _why_no_auc(predictions: pd.DataFrame) -> str:
    labelled = predictions[predictions["label"] != ""]
    if labelled["label"].nunique() < 2:
        why = "The held-out scans do not include labels of both classes."
    elif labelled.groupby("site")["label"].nunique().max() < 2:
        why = risks.INSEPARABLE
    else:
        why = "No fit scored both classes of one site."
    return f"{why} How well the model does is unknown."


def _rivals(run: Run, model: str, overall: pd.DataFrame, predictions: pd.DataFrame) -> list[Answer]:
    """Hold the model against the covariates, and against the run's better linear model."""
    linear = overall["auc"][overall.index.isin(_LINEAR)]
    rivals = {"confounds": "the confounds"}
    if "confounds" in overall.index:
        rivals["confounds"] = describe_model(run, "confounds")
    rivals[_LINEAR[0] if linear.empty else str(linear.idxmax())] = "the linear model"
    chosen = predictions[predictions["model"].isin([model, *rivals])]
    tests = Comparison(run, chosen, model).paired.query("metric == 'auc'").set_index("model")
    answers = []
    for rival, words in rivals.items():
        question = f"Better than {words}?"
        if rival == model:
            answers.append(Answer(question, "It is that model.", False))
        elif rival in overall.index:
            rows = overall.loc[model], overall.loc[rival], tests.loc[rival]
            answers.append(answer.beats_rival(question, *rows))
        else:
            answers.append(Answer(question, f"Unknown: this run did not train {rival}.", True))
    return answers
