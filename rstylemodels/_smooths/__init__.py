"""Smooth terms: what s() asks for, the bases, and their penalties and constraints."""
