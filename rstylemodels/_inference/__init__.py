"""Tests and diagnostics, for any model that declares what they need."""
