"""Bagged trees."""
