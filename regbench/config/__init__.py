"""YAML, overrides and sweeps, turned into frozen, validated settings."""
