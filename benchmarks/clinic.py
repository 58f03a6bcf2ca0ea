"""Check the default model at unseen sites: `python benchmarks/clinic.py COHORT RUN`.

RUN is `hyperviz run` on that cohort with its default models. This measures calibration, head
motion and site predictability from it, and then retrains for target sites that are mostly of one
class, or that supply known labels.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from threadpoolctl import threadpool_limits

from hyperviz import cache
from hyperviz.data.cohort import Cohort
from hyperviz.data.load import load_cohort
from hyperviz.evaluation.metrics import stratified_auc
from hyperviz.evaluation.protocols import splits
from hyperviz.models import build_model
from hyperviz.runs.folder import SUMMARY, Run, read_json

KNOWN = 10


def describe_run(run: Run) -> None:
    rows = run.predictions.join(run.roster.used["mean_fd"], on="scan")
    rows["truth"], rows["odds"] = rows["label"] == run.classes[1], logit(rows["probability"])
    rows["tenth"] = pd.qcut(rows["mean_fd"], 10, labels=False)

    def auc(own: pd.DataFrame, *within: str) -> float:
        strata = own.groupby(["site", *within], dropna=False).ngroup().to_numpy()
        return float(stratified_auc(own["truth"].to_numpy(), own["odds"].to_numpy(), strata)[0])

    def measure(own: pd.DataFrame) -> pd.Series:
        fit = LogisticRegression(C=1e9).fit(own[["odds"]], own["truth"])
        figures = {
            "AUC": auc(own),
            "slope": fit.coef_[0, 0],
            "Brier": np.mean((own["probability"] - own["truth"]) ** 2),
            "Brier of the prevalence": own["truth"].var(ddof=0),
            "AUC under 0.1 mm": auc(own[own["mean_fd"] < 0.1]),
            "AUC within tenths of motion": auc(own, "tenth"),
            "rank correlation with motion": own["odds"].corr(own["mean_fd"], "spearman"),
        }
        return pd.Series(figures)

    table = rows.groupby(["model", "repeat"]).apply(measure).groupby("model").mean()
    sites = pd.DataFrame(read_json(run.path / SUMMARY)["alignment"]).groupby("space")["site_auc"]
    print(table.join(sites.mean(), how="outer").T.round(3).to_string(), flush=True)


def calls(cohort: Cohort, site: str, model: str) -> pd.Series:
    split = next(splits(cohort, "site", site, 0))
    scores = build_model(model).fit(split.source, split.target).score(split.held_out)
    return pd.Series(scores > 0, split.held_out.table.index).astype(float)


def class_mix(cohort: Cohort, site: str, model: str) -> dict[tuple[str, str], float]:
    """Return the change in each class's share called positive, from the same people's when mixed.

    At 90%, a site holds very few of the other class, so those take turns in three draws.
    """
    labels, here, changes = cohort.labels, cohort.sites == site, {}
    mixed, rng = calls(cohort, site, model), np.random.default_rng(0)
    for most, name in enumerate(cohort.classes):
        others = rng.permutation(np.flatnonzero(here & (labels != most)))
        few = round((here & (labels == most)).sum() / 9)
        for share, draws in ("100%", [others[:0]]), ("90%", others[: 3 * few].reshape(3, -1)):
            kept = [~here | (labels == most) | np.isin(range(len(here)), d) for d in draws]
            change = pd.concat([calls(cohort.take(k), site, model) - mixed for k in kept]).dropna()
            for label, mean in (
                change.groupby(cohort.table["label"][change.index].values).mean().items()
            ):
                changes[f"{share} {name}", label] = 100 * mean
    return changes


def known_labels(cohort: Cohort, site: str) -> dict[tuple[str, str], float]:
    """Return the balanced accuracy on the rest of a site, with and without `KNOWN` labels."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(cohort.sites == site))
    plain, accuracy = calls(cohort, site, "h2msda"), {}
    for kind, chosen in ("controls", order[cohort.labels[order] == 0]), ("labels", order):
        table = cohort.table.assign(known_label=np.isin(range(len(cohort)), chosen[:KNOWN]))
        helped = calls(replace(cohort, table=table), site, "h2msda")
        for name, called in ("without", plain[helped.index]), ("with", helped):
            accuracy[kind, name] = 100 * balanced_accuracy_score(
                cohort.labels[called.index], called
            )
    return accuracy


def main(source: str, folder: str) -> None:
    run = Run(folder)
    describe_run(run)
    cohort = load_cohort(run.settings.model_copy(update={"cohort": source}))[0]
    with cache.sharing(Path(folder)), threadpool_limits(1):
        for model in "h2msda", "tangent-ridge":
            changes = pd.DataFrame([class_mix(cohort, site, model) for site in run.parts]).mean()
            print(
                f"\n{model}: change in points, mean of sites\n{changes.round(1).to_string()}",
                flush=True,
            )
        accuracy = pd.DataFrame([known_labels(cohort, site) for site in run.parts]).mean()
        print(f"\nBalanced accuracy, {KNOWN} known, mean of sites\n{accuracy.round(1).to_string()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
