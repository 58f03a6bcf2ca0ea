"""Classify brain connectomes across scanning sites, in hyperbolic space."""

__version__ = "0.2.0"
