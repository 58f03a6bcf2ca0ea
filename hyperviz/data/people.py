"""The one rule for who is one person, and who is of one family, in training and in scoring."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hyperviz.errors import listing

IdScope = Literal["site", "cohort"] | None
Pairs = list[tuple[int, int]]
_YEARS_APART = 5
_SCOPE_CURE = (
    "If each site numbers its own people, add --set id_scope=site. If an ID means the same at "
    "every site, add --set id_scope=cohort."
)


def id_keys(scans: pd.DataFrame, column: str, scope: IdScope) -> pd.Series:
    """Spell IDs so that sub-0050003, 50003 and sub-50003_ses-2 are one. No ID stays empty."""
    plain = scans[column].str.normalize("NFKC").str.casefold()
    plain = plain.str.replace(r"^(sub-)?0*(?=.)|(?<=.)_(ses|run)-.*|(?<=\d)\.0$", "", regex=True)
    return (scans["site"] + "\n" + plain).where(plain != "", "") if scope == "site" else plain


def number_people(scans: pd.DataFrame, copies: Pairs, scope: IdScope) -> pd.DataFrame:
    """Return each scan's `person`, by ID or recording, and `family`, which no split divides."""
    person = _connected(len(scans), [*_sharing(id_keys(scans, "participant_id", scope)), *copies])
    relatives = _sharing(id_keys(scans, "family_id", scope))
    family = _connected(len(scans), [*_sharing(pd.Series(person)), *relatives])
    return pd.DataFrame({"person": person, "family": family}, scans.index)


def _sharing(keys: pd.Series) -> Iterable[tuple[int, int]]:
    first: dict[object, int] = {}
    return [(first.setdefault(key, row), row) for row, key in enumerate(keys) if key != ""]


def _connected(count: int, pairs: Pairs) -> np.ndarray:
    first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
    links = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    groups: np.ndarray = connected_components(links, directed=False)[1]
    return groups


def doubts_about_ids(
    scans: pd.DataFrame, scope: IdScope, earlier: pd.DataFrame | None = None
) -> list[str]:
    """Say, with the cure, where these scans' IDs leave it open who is who.

    `earlier` are a run's scans, which count only where they share an ID with these.
    """
    rows = pd.concat([scans.assign(new=True), *([] if earlier is None else [earlier])])
    rows = rows.assign(new=rows["new"].notna()).reset_index(drop=True)
    for column in ("participant_id", "family_id") if scope is None else ():
        if doubt := _across_sites(rows, column):
            return [f"{doubt} {_SCOPE_CURE}"]
    person = rows.mask(rows == "").groupby(id_keys(rows, "participant_id", scope))
    spelt_apart = (person["participant_id"].nunique() > 1) & (person["label"].nunique() > 1)
    unsure = _both_sexes(rows, id_keys(rows, "participant_id", scope)) | spelt_apart
    if earlier is None:
        unsure |= _at_one_visit(rows, id_keys(rows, "participant_id", scope))
    names = person["participant_id"].unique()[unsure & person["new"].any()]
    if names.empty:
        return []
    return [
        f"Scans that differ in sex, age or label share an ID: "
        f"{listing(map(' and '.join, names), 5)}. "
        "Give different people IDs that differ in more than case, `sub-` or leading zeros, or "
        "one person's scans a `session` each, or correct the rows."
    ]


def _at_one_visit(rows: pd.DataFrame, keys: pd.Series) -> pd.Series:
    """Find IDs with two ages at one visit, or with both labels if every repeated ID has both."""
    visit = rows.mask(rows == "").groupby([keys, rows["site"], rows["session"]])
    both = (visit["label"].nunique() > 1)[visit.size() > 1]
    odd = visit["age"].max() - visit["age"].min() > _YEARS_APART
    odd[both.index] |= len(both) > 2 and both.all()
    return odd.groupby(level=0).any()


def _both_sexes(rows: pd.DataFrame, keys: pd.Series) -> pd.Series:
    return rows["sex"].where(rows["sex"].isin(["male", "female"])).groupby(keys).nunique() > 1


def _across_sites(rows: pd.DataFrame, column: str) -> str:
    """A few people may travel between sites. Sites that each number from 1 look otherwise."""
    rows = rows[rows[column] != ""]
    keys = id_keys(rows, column, None)
    of_id = rows.mask(rows == "").groupby(keys)
    shared = (of_id["site"].nunique() > 1) & of_id["new"].any()
    if not shared.any():
        return ""
    by_site = keys.map(shared)[~rows.assign(key=keys).duplicated(["site", "key"])]
    counts = by_site.groupby(rows["site"]).agg(["sum", "mean"])
    differ = (of_id["label"].nunique() > 1) | _both_sexes(rows, keys)
    differ |= of_id["age"].max() - of_id["age"].min() > _YEARS_APART
    differ &= shared & (column == "participant_id")
    if not differ.any() and not ((counts["sum"] > 2) & (counts["mean"] > 0.5)).any():
        return ""
    names = of_id[column].first()[differ if differ.any() else shared]
    return (
        f"IDs repeat across the sites {listing(counts.index[counts['sum'] > 0])}: in `{column}`, "
        f"{listing(names, 3)}{', with another label, sex or age' * bool(differ.any())}."
    )


def doubts_about_families(scans: pd.DataFrame) -> list[str]:
    """Say if a placeholder or a shared file has made much of a cohort into one family."""
    sizes = scans.groupby("family")["participant_id"].nunique()
    if len(scans) < 2:
        return []
    members = scans[scans["family"] == sizes.idxmax()]
    # PLINK's 0 means no known family, but 0 may also be the first of a count.
    is_zero = (id_keys(members, "family_id", None) == "0").all()
    most = max(4, sizes.drop(sizes.idxmax()).max()) if is_zero else max(10, sizes.sum() / 4)
    if sizes.max() <= most:
        return []
    return [
        f"{sizes.max()} IDs share a `family_id` or a scan's file, too many for one family: "
        f"{listing(members['participant_id'].unique(), 5)}. Leave `family_id` empty for people "
        "without a relative here, and give each person their own files."
    ]
