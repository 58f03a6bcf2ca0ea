"""HKGF's layers against their definitions, and what it finds in held-out scans."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import load, train
from scipy import stats
from sklearn.metrics import roc_auc_score
from torch_geometric.nn import DenseGATConv, DenseGCNConv

from hyperviz.data.flags import sentences
from hyperviz.data.load import load_cohort
from hyperviz.errors import InputError
from hyperviz.evaluation.discriminative import discriminative_connections
from hyperviz.evaluation.protocols import splits
from hyperviz.models import build_model
from hyperviz.models.encoder_file import save_encoder
from hyperviz.models.pretraining import pretrain
from hyperviz.models.recipes import HkgfRecipe, PretrainableRecipe
from hyperviz.nn.encoders import Encoder, KernelAttention, KernelConvolution, prepare_graph
from hyperviz.nn.hkgf import HkgfNetwork, ModalityGraphs
from hyperviz.settings import Settings

PAPER = {"neighbour_weight": 1, "node_features": "raw", "readout": "mean"}


@pytest.fixture(scope="module")
def multimodal():
    """The simulated multimodal cohort, cut to 30 regions."""
    scans = load("demo-multimodal", demo_scans=60)[0]
    cut = {
        name: values[(slice(None), *[slice(30)] * (values.ndim - 1))].copy()
        for name, values in scans.store.items()
    }
    return replace(scans, store=cut, regions=scans.regions[:30])


def kernel_map(x, c):
    norm = x.norm(dim=-1, keepdim=True)
    inside = x * ((1 - 1e-3) / math.sqrt(c) / norm).clamp(max=1)
    radius = math.sqrt(c) * inside.norm(dim=-1, keepdim=True)
    return radius.atanh() * inside / radius


@pytest.mark.parametrize(
    ("backbone", "features", "count"),
    [
        ("hkgcn", 116, 11_648),
        ("hkgcn", 348, 26_496),
        ("hkgat", 116, 46_720),
        ("hkgat", 348, 106_112),
    ],
)
def test_the_papers_parameter_counts(backbone, features, count):
    assert sum(p.numel() for p in Encoder(features, backbone).parameters()) == count


def test_random_features_converge_to_the_arc_cosine_and_rbf_kernels():
    torch.manual_seed(0)
    x = 0.3 * torch.randn(1, 6, 4)
    k = kernel_map(x[0], c=0.5)
    norms = k.norm(dim=1)[:, None] * k.norm(dim=1)
    angle = (k @ k.T / norms).clamp(-1, 1).acos()
    arc_cosine = norms * (angle.sin() + (math.pi - angle) * angle.cos()) / math.pi
    rbf = (-torch.cdist(k, k).square() / 2).exp()
    errors = []
    for width in 200, 200_000:
        layer = KernelConvolution(4, width, 0.5, cosine_weight=0).requires_grad_(False)
        layer.weight.normal_()
        rectified = layer(x, torch.eye(6)[None])[0]
        layer.bias.uniform_(0, 2 * math.pi)
        without = layer(x, torch.eye(6)[None])[0]
        layer.cosine_weight = 1
        cosines = layer(x, torch.eye(6)[None])[0] - without
        errors.append(
            [
                (2 * f @ f.T / width - kernel).abs().max()
                for f, kernel in ((rectified, arc_cosine), (cosines, rbf))
            ]
        )
    assert max(errors[1]) < 0.015
    assert all(fine < coarse / 3 for coarse, fine in zip(*errors, strict=True))


@pytest.mark.parametrize("scale", [1, 30])
def test_the_layers_agree_with_pytorch_geometric_on_mapped_features(scale):
    torch.manual_seed(0)
    x, links = scale * torch.randn(3, 40, 7), (torch.rand(3, 40, 40) < 0.3).triu(1).float()
    links, mapped = links + links.mT, kernel_map(x, c=0.001)

    ours, theirs = KernelConvolution(7, 64, 0.001, 0.01), DenseGCNConv(7, 64)
    theirs.lin.weight.data = ours.weight.data
    z = theirs(mapped, links)
    torch.testing.assert_close(
        ours(x, prepare_graph(links)),
        z.relu() + 0.01 * z.cos(),
        atol=2e-3,
        rtol=1e-3,
    )

    ours, theirs = KernelAttention(7, 4, 0.001, 0.01), DenseGATConv(7, 64, heads=4, bias=False)
    ours.terms.data /= scale
    theirs.lin.weight.data = ours.weight.data
    theirs.att_dst.data, theirs.att_src.data = ours.terms.data.movedim(2, 0)[:, None, None]
    z, graph = theirs(mapped, links), prepare_graph(links, attention=True)
    torch.testing.assert_close(
        ours(x, graph), torch.nn.functional.elu(z) + 0.01 * z.cos(), atol=2e-3, rtol=1e-3
    )


@pytest.mark.parametrize("backbone", ["hkgcn", "hkgat"])
def test_an_encoders_gradient_matches_finite_differences(backbone):
    torch.manual_seed(0)
    encoder = Encoder(3, backbone, curvature=0.05, cosine_weight=0.3).double()
    graph = prepare_graph(torch.rand(1, 4, 4), attention=backbone == "hkgat")
    x = torch.randn(1, 4, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: encoder(x, graph.double()), x, fast_mode=True)


@pytest.mark.parametrize("backbone", ["hkgcn", "hkgat"])
def test_the_coupling_graph_changes_the_output_and_carries_gradients(backbone):
    torch.manual_seed(0)
    network = HkgfNetwork(10, {"fmri": 10, "dti": 10}, backbone)
    graphs = {name: network.prepare(torch.zeros(2, 10, 10)) for name in ("fmri", "dti")}
    batch = ModalityGraphs({name: torch.randn(2, 10, 10) for name in graphs}, graphs)
    stages = network(batch)
    through_graph, *encoders = torch.autograd.grad(
        stages.logits[0, 0],
        [stages.coupling, *(e.first.weight for e in (*network.encoders.values(), network.fusion))],
    )
    assert all(gradient.abs().max() > 0 for gradient in (through_graph, *encoders))
    prepare = network.prepare
    network.prepare = lambda edges: prepare(torch.ones_like(edges))
    assert not torch.allclose(network(batch).logits, stages.logits, atol=1e-4, rtol=0)


def scores(cohort, **changes):
    split = next(splits(cohort, "site", cohort.sites[0], 0))
    recipe = PretrainableRecipe(**{"epochs": 1, "calibration_folds": 2} | changes)
    model = build_model("hkgf-gcn", recipe).fit(split.source, split.target)
    return model.score(split.held_out), model, split


@pytest.mark.parametrize(
    "change",
    [
        {},  # the control: a second training gives the same scores to the last digit
        *({"backbone": name} for name in ("gcn", "gat", "hgcn", "hkgat")),
        {"coupling": False},
        {"head": "mlp"},
        {"curvature": 0.1},
        {"cosine_weight": 0.5},
        {"edge_share": 0.1},
        {"hmmd_weight": 0.1},
        {"prototype_weight": 0.1},
        PAPER,
    ],
    ids=str,
)
def test_each_ablation_takes_effect_and_still_learns(change, multimodal):
    """The label is written into both modalities, so that every variant can find it."""
    block = np.kron(np.eye(2), np.ones((15, 15))).astype("f4")
    weight = 0.5 * (multimodal.labels == 1)[:, None, None].astype("f4")
    store = dict(multimodal.store)
    store["pearson"] = (1 - weight) * store["pearson"] + weight * block
    store["fiber_count"] = store["fiber_count"] * (1 + 20 * weight * block)
    plain = replace(multimodal, store=store)
    (changed, _, split), usual = (
        scores(plain, epochs=8, learning_rate=3e-3, **c) for c in (change, {})
    )
    assert roc_auc_score(plain.labels[split.held_out.table.index], changed) > 0.9
    assert np.array_equal(changed, usual[0]) == (not change)


@pytest.mark.parametrize("kept", [["dti"], ["asl"], ["fmri", "asl"], ["fmri", "dti", "asl"]])
def test_any_set_of_modalities_works(kept, multimodal):
    store = multimodal.store | {"has_asl": np.ones(60, bool)}
    store["region_features"] = np.random.default_rng(0).lognormal(size=(60, 30, 9)).astype("f4")
    store = {
        name: values for name, values in store.items() if name[:4] != "has_" or name[4:] in kept
    }
    values, model, split = scores(replace(multimodal, store=store))
    assert np.ptp(values) > 0
    assert ("coupling" in model.describe(split.source, split.held_out)) == (len(kept) > 1)


def test_a_person_missing_a_modality_is_scored_and_marked(multimodal):
    _, model, _ = scores(multimodal)
    lacking = multimodal.take(~multimodal.array("has_dti"))
    assert len(lacking)
    assert np.isfinite(model.score(lacking)).all()
    assert all("no DTI" in sentences(marks) for marks in model.marks(lacking))


def test_with_one_stratum_the_test_is_students():
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 2 == 1
    values = rng.normal(size=(60, 45)) + 1.5 * labels[:, None] * (np.arange(45) < 4)
    expected = stats.ttest_ind(values[labels], values[~labels])
    found = discriminative_connections(values, labels, np.zeros(60), 10).sort_index()
    assert (
        found.index.tolist()
        == np.flatnonzero(stats.false_discovery_control(expected.pvalue) <= 0.05).tolist()
    )
    np.testing.assert_allclose(found["t"], expected.statistic[found.index], rtol=1e-4)


def test_a_site_difference_is_not_taken_for_a_class_difference():
    rng = np.random.default_rng(0)
    site = np.arange(200) // 100
    labels = rng.random(200) < np.where(site, 0.8, 0.2)
    values = rng.normal(size=(200, 45)) + 3 * site[:, None]
    assert len(discriminative_connections(values, labels, np.zeros(200), 10)) == 45
    assert discriminative_connections(values, labels, site, 10).empty


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    scans = load_cohort(Settings(demo_scans=40), need_labels=False, windows=True)[0]
    trained, history = pretrain(scans.scans, HkgfRecipe(epochs=40), seed=0)
    path = tmp_path_factory.mktemp("encoder") / "encoder.safetensors"
    save_encoder(path, trained, HkgfRecipe(), scans)
    return path, trained, history


def test_pretraining_learns_without_collapse_and_starts_the_model(encoder):
    path, trained, history = encoder
    assert history[-1]["loss"] < history[0]["loss"] - 0.3
    assert history[-1]["spread"] > 0.5
    _, model, split = scores(load("demo", demo_scans=40)[0], encoder=str(path), learning_rate=1e-9)
    np.testing.assert_allclose(
        model.arrays_["network.encoders.fmri.first.weight"],
        trained.first.weight.detach(),
        atol=1e-6,
    )
    assert "pretrained on this scan" in sentences(model.marks(split.held_out)[0])


def test_an_unsuitable_encoder_is_refused(encoder, multimodal, tmp_path):
    with pytest.raises(InputError, match="another atlas: 116 regions"):
        scores(multimodal, encoder=str(encoder[0]))
    with pytest.raises(InputError, match="pretrained with backbone=hkgcn"):
        train("demo", tmp_path / "run", demo_scans=40, models="hkgf-gat", encoder=str(encoder[0]))
    assert not (tmp_path / "run").exists()
