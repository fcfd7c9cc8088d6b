"""Tests whether language-model agents can do science and read physical data."""
