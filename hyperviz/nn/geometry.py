"""The Poincaré ball, of curvature −1 unless a function takes a `curvature` c.

A point x is carried as its tangent vector at the origin, v = log₀(x), because the layers are
cheapest there. Distances and means go through the hyperboloid, where they are matrix products.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

# Points are kept this far inside the ball; nearer the rim, float32 cannot tell them apart.
MAX_RADIUS = 1 - 4e-3
RIM = math.atanh(MAX_RADIUS)
_TINY = 1e-12
# Above the relative rounding error of a float64 Lorentz product.
_SAME_POINT = 1e-14


def unit_scale(curvature: float) -> float:
    """Return √c. Any ball is the unit ball, once tangent vectors are multiplied by this.

    At the floor, space is flat to within float32's precision, so curvature 0 needs no other code.
    """
    return max(math.sqrt(curvature), 1e-4)


def length(v: Tensor) -> Tensor:
    """Return ‖v‖ over the last axis, kept as an axis and never zero."""
    return torch.linalg.vector_norm(v, dim=-1, keepdim=True).clamp_min(_TINY)


def rim_factor(norm: Tensor, scale: float = 1) -> Tensor:
    """Return f such that log₀(proj(exp₀(v))) = f·v, given ‖v‖ and the `unit_scale`."""
    return (RIM / scale) / norm.clamp_min(RIM / scale)


def clip(v: Tensor, scale: float = 1) -> Tensor:
    """Return log₀(proj(exp₀(v))): v, shortened if it would land beyond the rim."""
    return v * rim_factor(length(v), scale)


def to_ball(v: Tensor, curvature: float = 1) -> Tensor:
    """Return proj(exp₀(v)) for (..., d) tangent vectors, where exp₀(v) = tanh(√c‖v‖)·v/(√c‖v‖).

    >>> to_ball(torch.tensor([0.0, 1.0]))
    tensor([0.0000, 0.7616])
    """
    norm = length(v) * unit_scale(curvature)
    return v * (norm.clamp_max(RIM).tanh() / norm)


def from_ball(x: Tensor, curvature: float = 1) -> Tensor:
    """Return log₀(proj(x)) for (..., d) points, where log₀(x) = artanh(√c‖x‖)·x/(√c‖x‖).

    >>> from_ball(torch.tensor([0.0, 0.5]))
    tensor([0.0000, 0.5493])
    """
    norm = length(x) * unit_scale(curvature)
    return x * (norm.clamp_max(MAX_RADIUS).atanh() / norm)


def mobius_weights(xx: Tensor, xy: Tensor, yy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return p, q and ‖x ⊕ y‖², where x ⊕ y = p·x + q·y, from the three inner products."""
    cross = 2 * xy
    shared = cross + 1
    inverse = torch.addcmul(shared, xx, yy).reciprocal()
    return (shared + yy) * inverse, (1 - xx) * inverse, (xx + cross + yy) * inverse


def mobius_add(x: Tensor, y: Tensor, curvature: float = 1) -> Tensor:
    """Return x ⊕ y for (..., d) points in ball coordinates.

    >>> mobius_add(torch.tensor([0.5, 0.0]), torch.tensor([0.5, 0.0]))
    tensor([0.8000, 0.0000])
    """
    pairs = (x, x), (x, y), (y, y)
    p, q, _ = mobius_weights(*(curvature * (a * b).sum(-1, keepdim=True) for a, b in pairs))
    return p * x + q * y


def bias_weights(norm: Tensor, along: Tensor, bias_square: Tensor) -> tuple[Tensor, Tensor]:
    """Return α and β such that log₀(proj(proj(exp₀(u)) ⊕ b)) = α·u + β·b.

    The arguments are ‖u‖, ⟨u, b⟩ and ‖b‖², with b in ball coordinates.
    """
    norm = norm.clamp_min(_TINY)
    radius = norm.clamp_max(RIM).tanh()
    shrink = radius / norm
    p, q, square = mobius_weights(radius * radius, shrink * along, bias_square)
    moved = square.clamp_min(_TINY**2).sqrt()
    stretch = moved.clamp_max(MAX_RADIUS).atanh() / moved
    return stretch * p * shrink, stretch * q


def to_hyperboloid(v: Tensor) -> Tensor:
    """Return proj(exp₀(v)) as (cosh r, sinh r · v/‖v‖), with r = 2‖v‖, in float64."""
    v = v.double()
    norm = length(v)
    radius = 2 * norm.clamp_max(RIM)
    return torch.cat([radius.cosh(), v * (radius.sinh() / norm)], dim=-1)


def from_hyperboloid(h: Tensor) -> Tensor:
    """Return the tangent vector of a point on the hyperboloid."""
    return from_ball(h[..., 1:] / (1 + h[..., :1]))


def _flip_space(h: Tensor) -> Tensor:
    signs = h.new_full(h.shape[-1:], -1)
    signs[0] = 1
    return h * signs


def distances(a: Tensor, b: Tensor) -> Tensor:
    """Return all geodesic distances (..., n, m) between hyperboloid points (..., n, d), (..., m,
    d).

    cosh d = a₀b₀ − ⟨a, b⟩. Coincident points get distance 0 and gradient 0.
    """
    heights = [float(h.detach()[..., 0].max()) if h.numel() else 1 for h in (a, b)]
    cosh = functional.threshold(a @ _flip_space(b).mT, 1 + _SAME_POINT * math.prod(heights), 1)
    return (cosh + (cosh * cosh - 1).sqrt()).log()  # torch.acosh is not vectorized


def distance(u: Tensor, v: Tensor, curvature: float = 1) -> Tensor:
    """Return (..., n, m) geodesic distances between tangent vectors (..., n, d), (..., m, d).

    >>> distance(torch.tensor([[0.1, 0.0]]), torch.tensor([[0.4, 0.0]]))
    tensor([[0.6000]])
    """
    scale = unit_scale(curvature)
    return (distances(to_hyperboloid(u * scale), to_hyperboloid(v * scale)) / scale).to(u.dtype)


def gyromidpoints(h: Tensor, members: Tensor) -> Tensor:
    """Return the order-free mean of each group; `members` is (groups, n) and none is empty."""
    total = members.to(h.dtype) @ h
    return total * (total * _flip_space(total)).sum(-1, keepdim=True).rsqrt()


def first_point_means(h: Tensor, members: Tensor) -> Tensor:
    """Return each group's x₁ ⊕ mean(−x₁ ⊕ xᵢ), the H2MSDA paper's order-dependent formula 25."""
    weights = members.to(h.dtype)
    x = h[:, 1:] / (1 + h[:, :1])
    first = x[weights.argmax(dim=1)]
    offsets = mobius_add(-first[:, None], x)
    mean = (weights[..., None] * offsets).sum(1) / weights.sum(1, keepdim=True)
    return to_hyperboloid(from_ball(mobius_add(first, mean)))
